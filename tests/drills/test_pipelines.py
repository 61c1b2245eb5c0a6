"""A tracker and Kafka Connect on the topics of a running service; and a tracker's log with no article file."""

import json

from msgspec.structs import asdict

from replay.newsroom import generate
from streams.kafka.reading import read_to_end
from tests.running import eventually, nextread
from tests.site import HOUR, Machine, Site, now_ms, own_topics
from tests.trackers import ARTICLES, SITE, lines, snowplow, snowplow_lines

FRAME = b"\0\0\0\0\1"
SNOWPLOW = {"NEXTREAD_INPUT__TRACKER": "snowplow"}


def connect(payload):
    return json.dumps({"schema": {"type": "struct", "fields": []}, "payload": payload})


def history(site, reader):
    return [item["article_id"] for item in site.call("GET", f"/v1/users/{reader}/history")[1]["items"]]


def test_snowplow_and_connect_on_the_topics(broker, tmp_path):
    kafka, start_ms = own_topics(broker, partitions=1), now_ms() - HOUR
    with Machine(tmp_path / "data", kafka, env=SNOWPLOW) as service:
        site = Site(service)
        for number, article in enumerate(ARTICLES):
            site.send(site.topics.articles, connect(asdict(article)), connect({"row": number}))
        site.send(site.topics.articles, FRAME + b'{"article_id": "third", "link": "/third"}', FRAME + b'"third"')
        service.settle()
        for line in snowplow_lines(start_ms)[:7]:
            site.send(site.topics.pageviews, line)
        site.send(site.topics.pageviews, FRAME + b"\x04r1\x0cotters")
        service.settle()
        assert (history(site, "c1"), history(site, "r2")) == (["otters"], ["quay"])
        [[letter]] = read_to_end(service.kafka, site.topics.dead_letters)
        assert "looks like Avro" in json.loads(letter.value())["reason"]

        status = eventually(lambda: (seen := site.status())["skipped"].get("not a pageview") and seen, "the counts")
        assert status["unused_fields"]["article"]["suggested_columns"] == {"url": "link"}
        assert 'article_columns = { url = "link" }' in nextread("status", "--data-dir", service.folder).stdout

    with Machine(tmp_path / "data", kafka, env=SNOWPLOW) as service:
        site = Site(service)
        site.post("pageviews", snowplow(start_ms)[7:])
        assert history(site, "c1") == ["quay", "otters"]
        site.send(site.topics.pageviews, snowplow(start_ms)[0] | {"user_id": "r3", "page_url": f"{SITE}/quay"})
        site.send(site.topics.articles, connect(None), connect({"row": 0}))
        site.send(site.topics.articles, None, FRAME + b'"third"')
        service.settle()
        assert history(site, "r3") == ["quay"]
        assert [site.call("GET", f"/v1/articles/{name}")[0] for name in ("otters", "quay", "third")] == [404, 200, 404]


def test_backtest_and_simulate_need_no_article_file(tmp_path):
    views = generate(5, days=0.5, readers=500).pageviews
    rows = [
        {"type": "page", "anonymousId": view.user_id, "timestamp": view.timestamp_ms}
        | {"properties": {"url": f"{SITE}/{view.article_id}?utm_content={number}"}}
        for number, view in enumerate(views)
    ]
    (tmp_path / "events.jsonl").write_text(lines(rows))
    recalls = []
    for command in ("backtest", "simulate"):
        options = "--pageviews", "events.jsonl", "--tracker", "segment", "--json", "--report", "r.html"
        result = nextread(command, *options, cwd=tmp_path, env={"NEXTREAD_TRAINING__EFFORT": "0.5"})
        assert result.returncode == 0, result.stderr
        report = json.loads(result.stdout)
        assert report["log"]["articles_read"] == len({view.article_id for view in views})
        recalls.append(report["recall@10"])
    assert min(recalls) > 0.2 and abs(recalls[0] - recalls[1]) < 0.03
