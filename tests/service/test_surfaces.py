"""Front pages, placements, merges and newsletters, on one running service with two workers."""

import csv
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from messages.events import shard_of
from tests.docs import examples
from tests.running import eventually, messages_of, nextread
from tests.site import DAY, FRONT, HOUR, Machine, Site, now_ms, own_topics

SHARDS = 4


@pytest.fixture(scope="module")
def service(broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("surfaces")
    settings = examples("placements.md", "toml")[0] + "[placements.logged]\nlogs_impressions = true\n"
    (folder / "nextread.toml").write_text(settings)
    roles, env = (*FRONT, "monitor"), {"NEXTREAD_CONFIG": str(folder / "nextread.toml")}
    with Machine(folder / "news", own_topics(broker, SHARDS), roles, "--workers=2", env=env) as running:
        running.settle(workers=2)
        yield running


@pytest.fixture
def site(service):
    return Site(service)


def publish(site, count, **fields):
    """In order of age."""
    times_ms = (now_ms() - HOUR - 1000 * n for n in range(count))
    site.post("articles", [site.article(n, published_at_ms=ms, **fields) for n, ms in enumerate(times_ms)])


def test_a_second_page_repeats_nothing_and_ignored_lists_change(site):
    publish(site, 25)
    path, pages = f"/v1/users/{site.id('r')}/recommendations", []
    while not pages or "next_page" in pages[-1]:
        pages.append(site.get(path, f"page={pages[-1]['next_page']}" if pages else ""))
    assert [name for page in pages for name in site.names(page)] == [*map(str, range(25))]
    lists = [site.offered("r", "placement=logged") for _ in range(6)]
    assert lists == [site.names(pages[0])] * 5 + [site.names(pages[1])]

    def shown():
        placements = site.call("GET", "/v1/experiments")[1].get("placements", {})
        return "logged" in placements and placements["logged"]["groups"][0]["impressions"]

    eventually(lambda: shown() == 6, "the report by placement")


@pytest.mark.parametrize(
    ("method", "path", "body", "cause"),
    [
        ("POST", "/v1/users/r/rank", {"article_ids": [*range(501)]}, "article_ids has more than 500 items"),
        ("POST", "/v1/users/r/rank", {"articles": []}, "article_ids is missing"),
        ("POST", "/v1/users/r/rank?limit=3", {"article_ids": []}, "no parameter limit"),
        ("GET", "/v1/trending?placement=fornt", None, "no such placement (they have box, front, morning, logged)"),
        ("GET", "/v1/recommendations?page=2", None, "page is not the next_page of a list"),
        ("PUT", "/v1/rules/r", {"action": "block", "tag": "t", "placement": "fornt"}, "no such placement"),
        ("PUT", "/v1/rules/r", {"action": "block", "tag": "t", "when_reading": {"tags": "t"}}, "when_reading is not"),
        ("PUT", "/v1/rules/r", {"action": "block", "tag": "t", "when_reading": {}}, "when_reading needs"),
        ("PUT", "/v1/rules/r", {"action": "pin", "author": "a"}, "a pin needs article_id"),
        ("POST", "/v1/articles", {"article_id": "a", "news_value": 2}, "news_value is not between 0 and 1"),
        ("POST", "/v1/articles", {"article_id": "a", "category": [*range(65)]}, "category has more than 64 items"),
        ("POST", "/v1/conversions", {"user_id": "r"}, "timestamp_ms is missing"),
        ("POST", "/v1/users/r/merge", {"from": "r"}, "from is the reader's own id"),
    ],
)
def test_limits_and_mistakes_are_refused_by_name(site, method, path, body, cause):
    status, reply = site.call(method, path, body)
    assert status == 400 and cause in reply["error"]


@pytest.mark.parametrize("deleted", [0, 1])
def test_two_ids_on_two_shards_are_one_reader_until_either_is_deleted(site, deleted):
    names = [next(f"r{n}" for n in range(99) if shard_of(site.id(f"r{n}"), SHARDS) == shard) for shard in (0, 1)]
    (visitor, account), (old, new), began_ms = names, map(site.id, names), now_ms() - 9
    publish(site, 4)
    site.call("POST", "/v1/pageviews", [site.view(names[n], n, timestamp_ms=began_ms + n) for n in (0, 1)])
    site.call("POST", "/v1/impressions", {"recommendation_id": "p", "user_id": old, "article_ids": [site.id(3)]})
    site.call("POST", "/v1/conversions", {"user_id": old, "timestamp_ms": began_ms, "value": 9})
    for _ in range(2):
        assert site.call("POST", f"/v1/users/{new}/merge", {"from": old}) == (200, {"merged": True})
    assert site.call("POST", f"/v1/users/{site.id('lodger')}/merge", {"from": old})[0] == 409
    site.post("pageviews", site.view(visitor, 2, device="phone"))
    assert site.history(visitor) == site.history(account) == ["2", "1", "0"]
    latest = max(site.lists(), key=lambda message: message["timestamp_ms"])
    for message in (latest, site.get(f"/v1/users/{old}/recommendations")):
        assert (message["user_id"], site.names(message)) == (old, ["3"])

    site.send(site.topics.merges, {"user_id": site.id("lodger"), "from": old})
    site.service.settle()
    export = json.loads(nextread("reader", old, "--data-dir", site.service.folder, check=True).stdout)
    assert (export["user_id"], export["other_ids"], len(export["reads"]), len(export["lists"])) == (new, [old], 3, 3)
    assert (export["impressions"][0]["article_ids"], export["conversions"][0]["value"]) == ([site.id(3)], 9)
    assert Counter(e["_kind"] for e in export["events"]) == {
        "Pageview": 3,
        "Impression": 1,
        "Conversion": 1,
        "Merge": 2,
    }
    assert export["events"][-1]["device"] == "phone"
    assert [letter["reason"] for letter in export["dead_letters"]] == ["from is already merged into another reader"]

    site.delete(names[deleted])
    for user_id in (old, new):
        export = site.call("GET", f"/v1/users/{user_id}/export")[1]
        assert {name: value for name, value in export.items() if value} == {"user_id": user_id}
    site.post("pageviews", site.view(visitor, 3, timestamp_ms=now_ms() + 9))
    assert (site.history(visitor), site.history(account)) == (["3"], [])


def newsletter(site, out, *options):
    arguments = "--data-dir", site.service.folder, "--portal", site.portal, "--out", out, "--json", *options
    result = nextread("newsletter", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_a_newsletter_caps_each_articles_share_and_leaves_out_earlier_mails(site, tmp_path):
    formula, then_ms = '=HYPERLINK("x");-1', now_ms() - 20 * DAY
    publish(site, 40, title=formula)
    readers = ["@odd", *(site.id(n) for n in range(199))]
    views = [site.view("", 39, user_id=user_id, timestamp_ms=then_ms) for user_id in readers]
    site.post("pageviews", [*views, site.view("too early", 39, timestamp_ms=then_ms - 3 * DAY)])

    period = "--active-since=21d", "--active-until=19d", "--limit=3"
    counts = newsletter(site, first := tmp_path / "first.csv", *period, "--max-share=0.25")
    with first.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert Counter(row["user_id"] for row in rows) == dict.fromkeys(["'@odd", *readers[1:]], 3)
    assert {row["title"] for row in rows} == {f"'{formula}"}
    assert max(Counter(row["article_id"] for row in rows).values()) == counts["with_the_top_article"] <= 50
    assert site.id(0) in {row["article_id"] for row in rows[-150:]}  # the last readers get the best too

    (ids := tmp_path / "ids.txt").write_text("\n".join([*readers, readers[0], "stranger"]))
    newsletter(site, second := tmp_path / "second.parquet", "--readers", ids, "--earlier", first, "--limit=20")
    earlier = "--earlier", first, "--earlier", second
    third = tmp_path / "third.jsonl"
    assert newsletter(site, third, "--readers", ids, *earlier, "--limit=20")["short"] == 200
    sent = [(row["user_id"].removeprefix("'"), row["article_id"]) for row in rows]
    for mail in [*pq.read_table(second).to_pylist(), *map(json.loads, third.read_text().splitlines())]:
        sent += [(mail["user_id"], item["article_id"]) for item in mail["items"]]
    assert len(sent) == len(set(sent)) == 200 * 39 + 40


def test_the_guides_examples_work(site):
    folder, address = site.service.folder.parent, site.service.url().removeprefix("http://")
    letters = len(messages_of(site.service.kafka, site.topics.dead_letters))
    env = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    for page in ("front-page.md", "placements.md", "newsletters.md", "rules.md", "privacy.md"):
        for script in examples(page, "sh"):
            script = script.replace("localhost:8080", address).replace("curl", "curl -sS --fail-with-body")
            result = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True)
            assert result.returncode == 0, (script, result.stdout, result.stderr)
        if page == "front-page.md":
            site.service.settle()
            order = site.call("POST", "/v1/users/new/rank", {"article_ids": ["quay", "budget"]})[1]
            assert [item["article_id"] for item in order["items"]] == ["budget", "quay"]
    assert "r-17" in pq.read_table(folder / "tuesday.parquet")["user_id"].to_pylist()
    assert len(messages_of(site.service.kafka, site.topics.dead_letters)) == letters
