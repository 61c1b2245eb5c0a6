"""The report of a real backtest, with scripts off."""

import json

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from replay.newsroom import Newsroom, generate
from tests.browser.pages import MARKUP, overlaps
from tests.running import nextread


@pytest.fixture(scope="module")
def backtest(tmp_path_factory):
    folder, newsroom = tmp_path_factory.mktemp("report"), generate(days=1, readers=300)
    hostile = {"title": MARKUP, "url": "javascript:alert(1)", "image_url": "//127.0.0.1:1/x"}
    Newsroom([replace(article, **hostile) for article in newsroom.articles], newsroom.pageviews, {}).write(folder)
    (folder / "pageviews.parquet").rename(log := folder / "<i>log.parquet")
    options = "--pageviews", log, "--articles", folder / "articles.parquet", "--report", folder / "report.html"
    result = nextread(
        "backtest", *options, "--from=2024-03-04T12:00", "--json", env={"NEXTREAD_TRAINING__EFFORT": "0.1"}
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), folder / "report.html"


def test_it_gives_the_verdict_every_strategy_the_log_and_samples_without_scripts(open_page, backtest):
    (figures, path), page = backtest, open_page(java_script_enabled=False)
    page.goto(path.as_uri())
    expect(page.locator("#grounds")).to_contain_text(f"{figures['questions']:,} times. In {figures['recall@10']:.1%}")
    expect(page.locator("#grounds")).to_contain_text(f"“{figures['leads']['recall']['over']}”")
    expect(page.locator("#strategies tbody tr")).to_have_count(5)
    for name in ("fused", "follow", "popular"):
        own, row = figures["strategies"][name]["all"], page.locator(f"#strategies tr:has(th:text-matches('^{name} '))")
        expect(row).to_contain_text(f"{own['recall']:.1%} ± {100 * own['recall_margin']:.1f}")
    for fact in ("<i>log.parquet", "from 2024-03-04 12:00 UTC", f"{figures['log']['readers']} readers"):
        expect(page.locator("#log")).to_contain_text(fact)
    expect(page.locator("#samples article")).to_have_count(3)
    expect(page.locator("#samples ol li").first).to_have_text(MARKUP)
    expect(page.locator("svg.plot")).to_have_count(3)
    assert page.locator("script, img, a, i").count() == 0
    assert str(path.parent) not in path.read_text() and "reader-" not in path.read_text()


def test_it_reads_on_a_phone_and_prints_from_dark_mode(open_page, backtest):
    page = open_page(color_scheme="dark", viewport={"width": 320, "height": 600})
    page.goto(backtest[1].as_uri())
    expect(page.locator("html")).to_have_js_property("scrollWidth", 320)
    assert overlaps(page.locator("figure span")) == []
    expect(page.locator("h1")).to_have_css("color", "rgb(255, 255, 255)")
    page.emulate_media(media="print")
    expect(page.locator("h1")).to_have_css("color", "rgb(0, 0, 0)")
