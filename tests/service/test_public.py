"""The endpoints that a browser calls without a key."""

import gzip
import itertools
import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from nextread.web.settings import SiteSettings
from nextread.web.widget.gate import Gate
from nextread.web.widget.messages import Reader, Visit
from streams.kafka.accepted import AcceptedReader
from tests.running import eventually, messages_of
from tests.site import DAY, FRONT, HOUR, Site, machine_with, now_ms

ORIGIN = "https://news.example"
ADDRESSES = (f"203.0.113.{number}" for number in itertools.count(1))


@pytest.fixture(scope="module")
def service(broker, tmp_path_factory):
    settings = f'[site]\norigins = ["{ORIGIN}/"]\nrequests_per_minute = 50\n[placements.long]\nlimit = 100'
    with machine_with(settings, tmp_path_factory.mktemp("public"), broker, FRONT) as running:
        yield running


class Browser(Site):
    def __init__(self, service):
        super().__init__(service)
        self.address = next(ADDRESSES)
        self.post("articles", [self.article(n, title=f"Story {n}", url=self.url(n)) for n in range(25)])
        assert self.call("GET", f"/v1/articles/{self.id(24)}")[0] == 200
        self.reader = self.public("readers")[1]

    def url(self, name):
        return f"{ORIGIN}/{self.id(name)}"

    def public(self, path, origin=ORIGIN, **body):
        return self.call("POST", f"/public/{path}", body, {"Origin": origin, "X-Forwarded-For": self.address})

    def as_reader(self, path, **body):
        return self.public(path, token=self.reader["token"], **body)

    def sent(self, topic):
        return [m for m in messages_of(self.service.kafka, topic) if m["user_id"] == self.reader["user_id"]]


@pytest.fixture
def browser(service):
    return Browser(service)


def test_a_visit_is_recorded_at_the_servers_time_for_the_article_at_its_url(browser):
    before_ms = now_ms()
    receipt = browser.as_reader("pageviews", url=browser.url(0) + "/?utm_source=x")[1]["receipt"]
    browser.public("readings", receipt=receipt, fraction_read=0.5, engaged_s=9999)
    first, update = browser.sent(browser.topics.pageviews)
    assert (first["article_id"], first["portal_id"]) == (browser.id(0), browser.portal)
    assert before_ms <= first["timestamp_ms"] == update["timestamp_ms"] <= now_ms()
    assert update["fraction_read"] == 0.5 and update["engaged_s"] <= (now_ms() - before_ms) / 1000


def test_an_unknown_page_is_recorded_only_once_it_is_an_article(browser):
    answer = browser.as_reader("pageviews", url=browser.url("late"))[1]
    assert (answer["is_article"], browser.sent(browser.topics.pageviews)) == (False, [])
    browser.post("articles", browser.article("late", url=browser.url("late")))
    reading = {"receipt": answer["receipt"], "fraction_read": 1, "engaged_s": 0}
    eventually(lambda: browser.public("readings", **reading)[1]["accepted"], "the article", 20)
    assert [view["article_id"] for view in browser.sent(browser.topics.pageviews)] == [browser.id("late")]


def test_only_a_list_that_was_seen_is_an_impression_and_a_click_is_tied_to_it(browser):
    offered = browser.as_reader("lists", url=browser.url(0), placement="long")[1]
    assert len(offered["items"]) == 20 and set(offered["items"][0]) == {"title", "url", "reason"}
    assert browser.sent(browser.topics.impressions) == []
    browser.public("impressions", receipt=offered["receipt"], shown=[1, 99])
    [shown], second = browser.sent(browser.topics.impressions), offered["items"][1]["url"]
    assert (shown["article_ids"], shown["placement"]) == ([second.removeprefix(f"{ORIGIN}/")], "long")
    clicks = [{"url": second, "recommendation_id": offered["recommendation_id"]}]
    for url in (browser.url(0), second):
        browser.as_reader("pageviews", url=url, clicks=clicks)
    origins = [view.get("recommendation_id") for view in browser.sent(browser.topics.pageviews)]
    assert origins == [None, shown["recommendation_id"]]


def test_without_a_token_a_list_has_no_ids(browser):
    offered = browser.public("lists", url=browser.url(0))[1]
    assert (len(offered["items"]), offered["recommendation_id"], offered["receipt"]) == (5, None, None)


def test_a_caller_can_be_no_one_else_and_change_nothing(browser):
    url, other = browser.url(0), Gate(SiteSettings(), "another secret").sign(Reader("victim"))
    receipt = browser.as_reader("pageviews", url=url)[1]["receipt"]
    renamed = f"{other.partition('.')[0]}.{browser.reader['token'].partition('.')[2]}"
    for token in ("", "victim", "ü.ü", other, renamed, receipt, browser.reader["user_id"]):
        assert [browser.public(path, token=token, url=url)[0] for path in ("lists", "pageviews")] == [401, 401]
    assert browser.public("impressions", receipt=receipt, shown=[])[0] == 401
    for more in ({"user_id": "victim"}, {"timestamp_ms": 1}, {"article_id": "x"}, {"portal_id": "made-up"}):
        assert browser.as_reader("pageviews", url=url, **more)[0] == 400
    assert browser.as_reader("pageviews", url=url, referrer="x" * 40_000)[0] == 413
    assert browser.public("readers", origin="https://stranger.example")[0] == 403
    bearer = {"Authorization": f"Bearer {browser.reader['token']}"}
    for request in (("DELETE", f"/v1/articles/{browser.id(0)}"), ("GET", "/v1/users/victim/recommendations")):
        assert [browser.call(*request, None, bearer | more)[0] for more in ({}, {"Origin": ORIGIN})] == [401, 403]
    assert browser.call("GET", "/public/../v1/rules", None, {})[0] == 404
    assert len(browser.sent(browser.topics.pageviews)) == 1


def test_any_node_signs_alike_and_a_receipt_expires(browser):
    gate, user_id = Gate(SiteSettings(), AcceptedReader(browser.service.kafka).secret()), browser.reader["user_id"]
    receipts = (gate.sign(Visit(user_id, now_ms() - age, browser.url(0), *[None] * 5)) for age in (HOUR, DAY))
    answers = [browser.public("readings", receipt=receipt, fraction_read=1, engaged_s=1) for receipt in receipts]
    assert answers == [(202, {"accepted": 1}), (202, {"accepted": 0})]


def test_one_address_is_limited_whatever_it_claims_and_others_are_not(browser):
    address = browser.address

    def statuses(path, count):
        for number in range(count):
            browser.address = f"198.51.100.{number}, {address}, 10.0.0.1"
            yield browser.public(path)[0]

    # Twice the limit and one, as a minute may end in between.
    assert 429 in statuses("readers", 11) and 429 in statuses("lists", 101)
    browser.address = next(ADDRESSES)
    assert browser.public("readers")[0] == browser.public("lists")[0] == 200
    eventually(lambda: "more than 50 requests from one address" in json.dumps(browser.service.summary().widget), "it")
    assert "/public/" not in browser.problems().get("refused_writes", "")


def test_the_script_is_small_and_can_be_cached(service):
    with closing(HTTPConnection(urlsplit(Site(service).service.url()).netloc)) as connection:
        connection.request("GET", "/public/widget.js", headers={"Accept-Encoding": "gzip"})
        packed = (reply := connection.getresponse()).read()
        assert len(packed) < 6000 and b"customElements.define" in gzip.decompress(packed)
        connection.request("GET", "/public/widget.js", headers={"If-None-Match": reply.getheader("ETag")})
        assert connection.getresponse().status == 304
