"""A reader's browser under Selenium, and a small static site for it to read."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.running import eventually

_QUIET = "--headless --disable-gpu --disable-background-networking --disable-component-update --disable-sync"
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{name}</title>
<script>
  trouble = [];
  addEventListener("error", (event) => trouble.push(event.message));
  addEventListener("unhandledrejection", (event) => trouble.push(String(event.reason)));
  addEventListener("DOMContentLoaded", () => footerTop = document.querySelector("footer").offsetTop);
</script>
<link rel="canonical" href="/{name}"><style>a {{ color: rgb(1, 2, 3) }}</style>
<article style="height: {height}px"><h1>{name}</h1></article>
{lines}
<footer>The end</footer>"""


def article_page(name, lines, height=60):
    return _PAGE.format(name=name, lines=lines, height=height)


def _program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"These tests need {names[0]} on the PATH"
    return found


class Reader:
    def __init__(self, browser):
        """The drivers are named, or Selenium would try to download them."""
        if browser == "firefox":
            options, start = webdriver.FirefoxOptions(), webdriver.Firefox
            service, arguments = webdriver.FirefoxService(_program("geckodriver")), ["-headless"]
        else:
            options, start = webdriver.ChromeOptions(), webdriver.Chrome
            service = webdriver.ChromeService(_program("chromedriver"))
            arguments = _QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0)
        options.binary_location, options.page_load_strategy = _program(browser, f"{browser}-esr"), "eager"
        for argument in arguments:
            options.add_argument(argument)
        self.driver = start(options, service)
        self.driver.set_window_size(1000, 900)

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait_for(self, expression):
        return eventually(lambda: self.js(expression), expression, 30)

    def links(self):
        self.wait_for("document.querySelector('nextread-list a')")
        return self.driver.find_elements(By.CSS_SELECTOR, "nextread-list a")

    def user_id(self):
        return self.wait_for("JSON.parse(localStorage.nextread ?? '{}').user_id")

    def set_consent(self, answer):
        self.js("document.querySelector('script[src$=\"/widget.js\"]').dataset.consent = arguments[0]", answer)
