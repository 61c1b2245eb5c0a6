"""Event time orders learning, and the present decides what a live reader is shown.

The first three tests go first, because they need a service that has seen no live pageview.
"""

from collections import Counter

import pytest

from tests.running import eventually
from tests.site import DAY, HOUR, MINUTE, Machine, Site, now_ms, own_topics

IN_2017 = 1_507_000_000_000


@pytest.fixture(scope="module")
def service(broker, tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("clocks") / "data", own_topics(broker)) as running:
        yield running


@pytest.fixture
def site(service):
    return Site(service)


def replay_a_day(site, folder, end_ms, name, **fields):
    """Twelve articles, and 1,200 readers of three each."""
    articles = [site.article(f"{name}{n}", published_at_ms=end_ms - DAY, **fields) for n in range(12)]
    views = [site.view(f"{name}{n // 3}", f"{name}{n % 12}", timestamp_ms=end_ms - 10_000 * n) for n in range(3600)]
    site.replay(folder, articles, views)


def test_nothing_trends_before_it_is_read(site):
    site.post("articles", [site.article(n) for n in range(3)])
    assert (site.trending(), len(site.offered())) == ([], 3)


def test_after_an_old_log_reads_are_judged_at_the_present(site, tmp_path):
    replay_a_day(site, tmp_path, IN_2017, "old")
    assert site.offered(parameters="max_age_hours=24") == site.trending() == []
    assert {item["reason"] for item in site.get("/v1/recommendations")["items"]} == {"filler"}

    # Asking at the present has not wiped what a replay that goes on still needs.
    site.replay(tmp_path, [], [site.view("later", "old1", timestamp_ms=IN_2017 + 1)])
    assert site.lists("later")[0]["items"][0]["reason"] == "read_next"


def test_a_story_published_after_the_end_of_a_replay_is_listed_at_once(site, tmp_path):
    replay_a_day(site, tmp_path, now_ms() - 16 * HOUR, "yesterday")
    site.post("articles", site.article("today"))
    site.call("PUT", f"/v1/rules/{site.id('lead')}", {"action": "pin", "article_id": site.id("today")})
    eventually(lambda: site.offered()[0] == "today", "the pin", 10)


def test_live_readers_get_current_stories_after_an_old_log(broker, tmp_path):
    with Machine(tmp_path / "data", own_topics(broker)) as service:
        site = Site(service)
        replay_a_day(site, tmp_path, IN_2017, "old")
        site.post("articles", [site.article(f"now{n}") for n in range(20)])
        site.post("pageviews", [site.view(f"live{n}", f"now{n}") for n in range(3)])
        assert sorted(site.trending()) == ["now0", "now1", "now2"]
        site.post("pageviews", [site.view(f"live{n // 3}", f"now{n % 20}") for n in range(9, 600)])
        shown = [site.offered(f"live{n}") for n in range(50)] + [site.names(message) for message in site.lists("live")]
        assert Counter(name[:3] for names in shown for name in names) == {"now": 10 * len(shown)}


def test_a_fast_clock_moves_no_embargo_expiry_or_rule(site):
    soon_ms = now_ms() + 4 * MINUTE
    articles = [site.article("embargoed", published_at_ms=soon_ms), site.article("expiring", expires_at_ms=soon_ms)]
    site.call(
        "PUT", f"/v1/rules/{site.id('r')}", {"action": "block", "article_id": site.id("held"), "ends_at_ms": soon_ms}
    )
    site.post("articles", [*articles, site.article("held")])
    ahead_ms = now_ms() + 299_000
    site.send(site.topics.pageviews, site.view("fast", "x", timestamp_ms=ahead_ms), timestamp=ahead_ms)
    site.post("pageviews", site.view("other", "x"))
    on_the_topic = [site.names(message) for message in site.lists()]
    assert [site.offered(), site.offered("fast"), *on_the_topic] == [["expiring"]] * 4


def test_a_slow_clock_brings_back_no_expired_article(site):
    site.post(
        "articles", [site.article("gone", published_at_ms=1, expires_at_ms=now_ms() - HOUR), site.article("here")]
    )
    site.post("pageviews", site.view("slow", "x", timestamp_ms=now_ms() - 3 * HOUR))
    assert [site.names(message) for message in site.lists()] == [["here"]]


def test_a_replay_into_a_live_service_is_judged_at_its_own_time_and_changes_no_live_list(site, tmp_path):
    site.post("articles", [site.article(f"now{n}") for n in range(12)])
    site.post("pageviews", [site.view(f"live{n}", f"now{n % 2 * 5}") for n in range(5)])
    before = site.offered()
    replay_a_day(site, tmp_path, now_ms() - 10 * DAY, "then", expires_at_ms=now_ms() - 5 * DAY)
    assert (site.offered(), site.trending()) == (before, ["now0", "now5"])
    replayed = [site.names(message) for message in site.lists("then")]
    assert (len(replayed), {name[:4] for names in replayed for name in names}) == (3600, {"then"})
    assert min(map(len, replayed)) == 9


def test_a_time_in_seconds_and_no_time_at_all_are_the_present(site):
    site.post("articles", [site.article(name) for name in "abc"])
    before_ms, untimed = now_ms(), site.view("untimed", "b")
    del untimed["timestamp_ms"]
    site.post("pageviews", [site.view("seconds", "a", timestamp_ms=before_ms // 1000), untimed])
    lists = {message["user_id"]: message for message in site.lists()}
    assert lists[site.id("seconds")]["timestamp_ms"] == before_ms // 1000 * 1000
    assert before_ms <= lists[site.id("untimed")]["timestamp_ms"] <= now_ms()
    assert [len(message["items"]) for message in lists.values()] == [2, 2]
