"""Debian's Chromium, under Playwright."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser):
    """Its pages fail the test on a script error, a dialog, a breach of their policy, or a request off this machine."""
    contexts, trouble = [], []

    def open_page(base_url=None, **options):
        contexts.append(
            browser.new_context(base_url=base_url, **{"viewport": {"width": 1360, "height": 900}} | options)
        )
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: "Content Security Policy" in message.text and trouble.append(message.text))
        page.on("request", lambda call: call.url.startswith(("http://127.0.0.1", "file:")) or trouble.append(call.url))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []
