"""/docs, and the API as another site's page calls it."""

import json

import pytest
from playwright.sync_api import expect

from tests.news_server import NewsServer
from tests.running import eventually, messages_of
from tests.site import FRONT, KEY, Site, machine_with


@pytest.fixture(scope="module")
def other():
    with NewsServer() as server:
        yield server


@pytest.fixture(scope="module")
def site(broker, tmp_path_factory):
    with machine_with("", tmp_path_factory.mktemp("docs"), broker, FRONT) as service:
        yield Site(service)


@pytest.fixture
def page(open_page, site):
    page = open_page(site.service.url())
    page.goto("/docs")
    return page


def authorise(page, key):
    page.locator(".btn.authorize").click()
    page.locator(".modal-ux input").fill(key)
    page.get_by_role("button", name="Apply credentials").click()


def execute(page, operation):
    """As it is filled in."""
    block = page.locator(f".opblock[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    with page.expect_response("**/v1/**") as sent:
        block.locator(".execute").click()
    expect(block.locator(".live-responses-table")).to_be_visible()
    return sent.value


def test_the_examples_run_as_they_are_filled_in(page, site):
    authorise(page, KEY)
    page.get_by_role("button", name="Close").last.click()
    for operation in ("post_articles", "post_pageviews", "put_rule"):
        assert execute(page, operation).json().keys() == {"accepted"}
        site.service.settle()
    for operation in ("get_recommendations", "get_anonymous_recommendations", "get_trending", "search_articles"):
        assert execute(page, operation).json()["items"]
    for operation in ("post_impressions", "post_conversions", "patch_article", "rank_articles", "merge_readers"):
        assert execute(page, operation).ok
    expect(page.get_by_role("row", name="factor Only for a boost, which needs it")).to_be_visible()


def test_a_wrong_key_is_called_unknown_in_the_page(page):
    reply = execute(page, "get_rules")
    assert (reply.status, reply.headers["www-authenticate"]) == (401, "Bearer")  # Basic would open a pop-up
    authorise(page, "not-the-key-of-this-service")
    expect(page.locator(".modal-ux")).to_contain_text("unknown key")
    expect(page.locator(".modal-ux")).not_to_contain_text("Authorized")


@pytest.mark.parametrize("path", ["/docs", "/docs/"])
def test_another_site_may_link_to_it(page, site, other, path):
    other.pages["/"] = f'<a href="{site.service.url()}{path}">API</a>'
    page.goto(other.origin)
    page.click("a")
    expect(page.locator(".info .title")).to_contain_text("nextread")


def test_an_allowed_origin_with_a_trailing_slash_may_send_a_beacon_of_json(open_page, other, broker, tmp_path):
    other.pages["/"], settings = "<p>News", f'[http]\nallowed_origins = ["{other.origin}/"]'
    with machine_with(settings, tmp_path, broker, ["web"], NEXTREAD_ADMIN_KEY="") as service:
        site, page = Site(service, is_whole=False), open_page()
        page.goto(other.origin)
        beacon = "([url, body]) => navigator.sendBeacon(url, new Blob([body], {type: 'application/json'}))"
        page.evaluate(beacon, [f"{service.url()}/v1/pageviews", json.dumps(view := site.view("r", "a"))])
        assert eventually(lambda: messages_of(service.kafka, site.topics.pageviews), "the beacon", 30) == [view]
