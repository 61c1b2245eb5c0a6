"""The overview where it could mislead, or be hard to read."""

import json
import re

import pytest
from playwright.sync_api import expect

from nextread.web.dashboard.stats import StatsSource
from serving.models.versions import ModelFolder
from tests.browser.pages import MARKUP, log_in, overlaps, tile
from tests.running import eventually
from tests.site import DAY, FRONT, HOUR, Site, machine_with, now_ms, paused

EXPERIMENT = '[experiment]\nname = "spring"\ngroups = [{name = "a", strategy = "follow"}]'
MARCH_2024_MS = 1_709_546_400_000


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    with machine_with(EXPERIMENT, tmp_path_factory.mktemp("faults"), broker, (*FRONT, "monitor")) as service:
        site = Site(service)
        site.post("articles", [site.article(name, published_at_ms=MARCH_2024_MS) for name in "abc"])
        read_twice(site, MARCH_2024_MS)
        yield site


def figures(site):
    return site.call("GET", "/v1/stats")[1].get("figures") or {"quality": {"times_ms": []}}


def read_twice(site, at_ms):
    reads = ((reader, *read) for reader in range(5) for read in enumerate("ab"))
    site.post("pageviews", [site.view(f"{at_ms} {reader}", name, timestamp_ms=at_ms + n) for reader, n, name in reads])
    eventually(lambda: max(figures(site)["quality"]["times_ms"], default=0) > at_ms - HOUR, "the monitor", 60)


@pytest.fixture
def page(open_page, site):
    return log_in(open_page(site.service.url()), "/")


def test_labels_are_readable_with_one_point_in_the_dark_and_in_print(page):
    labels, dark, light = (
        page.locator("#recall .xtick text, #recall .ytick text"),
        "rgb(26, 33, 48)",
        "rgb(230, 233, 239)",
    )
    expect(labels.first).to_have_css("fill", dark)
    assert len(page.evaluate("document.getElementById('recall').data[0].x")) == 1
    assert overlaps(labels) == [] and re.match(r"\d\d:\d\d(?!:)", labels.first.text_content())

    page.route("**/v1/stats", lambda route: None)  # so that nothing is drawn anew
    page.emulate_media(color_scheme="dark")
    assert labels.first.evaluate("node => getComputedStyle(node).fill") == light
    page.emulate_media(media="print")
    assert labels.first.evaluate("node => getComputedStyle(node).fill") == dark
    expect(page.locator("article:has(#recall)")).to_have_css("background-color", "rgb(255, 255, 255)")
    overhang = """() => {
        dispatchEvent(new Event("beforeprint"));
        document.querySelector("main").style.width = "680px";
        const right = (selector) => document.querySelector(selector).getBoundingClientRect().right;
        return right("#recall .nsewdrag") - right("#recall");
    }"""
    assert page.evaluate(overhang) <= 0


def test_after_an_old_log_it_shows_the_last_30_days_with_open_gaps(page, site):
    for days_ago in (3, 0):
        read_twice(site, now_ms() - days_ago * DAY - 1000)
    expect(tile(page, "Next reads")).to_contain_text("15")
    curve = page.evaluate("document.getElementById('recall').data[0]")
    assert not curve["x"][0].startswith("2024") and [y is None for y in curve["y"]] == [False, True, False]
    lines = page.locator("#recall .js-line").evaluate_all("paths => paths.map(path => path.getAttribute('d'))")
    assert not any("L" in line for line in lines)


def test_a_swipe_on_a_chart_scrolls_the_page(open_page, site):
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
    page = log_in(open_page(site.service.url(), **phone), "/")
    (plot := page.locator("#recall .nsewdrag")).scroll_into_view_if_needed()
    box, state = plot.bounding_box(), "[scrollY, document.getElementById('recall').layout.xaxis.range]"
    before, touch = page.evaluate(state), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10, "touchEnd"]):
        point = {"x": box["x"] + 80 + 4 * step, "y": box["y"] + 100 - 15 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point] * (kind != "touchEnd")})
        page.wait_for_timeout(20)
    after = page.evaluate(state)
    assert after[0] > before[0] + 100 and after[1] == before[1]


def test_what_was_left_out_or_refused_is_shown_with_the_message(page, site):
    site.post("impressions", {"recommendation_id": "list", "user_id": "r", "group": "mistyped"})
    site.send(site.topics.pageviews, {"article_id": "to the topic"})
    assert site.call("POST", "/v1/pageviews", [site.view("r", "a"), {"article_id": MARKUP}])[0] == 400
    expect(page.locator("#experiment")).to_contain_text("the settings have no such group: 1")
    for message in ({"article_id": "to the topic"}, {"article_id": MARKUP}):
        expect(page.locator("#refusals li", has_text=json.dumps(message))).to_contain_text("user_id is missing")


def test_without_the_monitor_its_figures_are_marked_stale_with_their_time(page, site, tmp_path):
    expect(page.locator("#experiment-name")).to_have_text("spring")
    expect(page.locator(".stale")).to_have_count(0)
    with paused(site.service.pids()["monitor"]):
        expect(tile(page, "Lists a second")).to_contain_text(re.compile(r"stale, from \d{4}-\d\d-\d\d \d\d:\d\d UTC"))
        expect(page.locator("#experiment-title")).to_contain_text("stale, from")
        expect(page.locator("#experiment-name")).to_have_text("spring")
        expect(page.locator("#warnings")).to_contain_text("The monitor does not report")
        expect(page.locator("#state")).not_to_have_class(re.compile("good"))
        opened_later = StatsSource(site.service.kafka, ModelFolder(tmp_path)).read()
        assert opened_later.figures.at_ms == figures(site)["at_ms"]
    expect(page.locator(".stale")).to_have_count(0)
