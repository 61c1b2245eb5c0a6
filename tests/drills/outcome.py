"""What a service has made of its traffic, in a form in which two runs can be compared."""

from collections import defaultdict

from messages.events import stable_key
from serving.vectors.milvus_index import MilvusIndex
from streams.kafka.reading import read_to_end
from tests.running import eventually, messages_of


def outcome_of(site, traffic):
    kafka, readers = site.service.kafka, sorted({view["user_id"] for view in traffic.pageviews})
    articles = sorted({key for role, key, _ in filter(None, traffic.sent) if role == "articles"})
    ids = defaultdict(set)
    for message in site.service.lists():
        ids[message["user_id"], message["article_id"], message["timestamp_ms"]].add(message["recommendation_id"])
    stored = {m.key(): m.value() for batch in read_to_end(kafka, kafka.topics.histories) for m in batch}
    return {
        "list ids": ids,
        "histories": {name: _history(site, name) for name in [*readers, "uncommitted"]},
        "stored readers": {key for key, value in stored.items() if value and key.startswith(b"1:")},
        "articles": {name: site.call("GET", f"/v1/articles/{name}") for name in articles},
        "rules": site.call("GET", "/v1/rules"),
        "dead letters": len({(m["topic"], m["offset"]) for m in messages_of(kafka, kafka.topics.dead_letters)}),
        "monitor": caught_up(site, traffic),
    }


def _history(site, user_id):
    """Its reads, the ids that it has taken in, its impressions and its conversions."""
    status, export = site.call("GET", f"/v1/users/{user_id}/export")
    assert status == 200, export
    reads = [(item["timestamp_ms"], item["article_id"], item["fraction_read"]) for item in export["reads"]]
    return sorted(map(repr, [*reads, *export["other_ids"], *export["impressions"], *export["conversions"]]))


def caught_up(site, traffic):
    """Waits for the monitor, and gives its counts."""

    def current():
        stats = site.call("GET", "/v1/stats")[1]
        return (stats.get("figures") or {}).get("event_ms") == traffic.pageviews[-1]["timestamp_ms"] and stats

    stats = eventually(current, "the monitor to catch up")
    [group] = stats["figures"]["experiment"]["overall"]["groups"]
    return {
        "missing lists": stats["missing_lists"],
        **{name: group[name] for name in ("impressions", "clicks", "conversions")},
    }


def embedded(service, version, article_ids):
    names = {stable_key(article_id): article_id for article_id in article_ids}
    return {names[key] for key in MilvusIndex(service.milvus(), service.kafka.group).fetch(version, list(names)).keys}


def send_again(site, traffic):
    """The same messages, each stretch handled before the next as it was in the drill."""
    for message in [*traffic.sent, None]:
        if message is None or message[0] == "deletions":
            assert site.producer.flush(60) == 0
        if message is None:
            site.service.settle()
        else:
            role, key, value = message
            site.producer.produce(getattr(site.topics, role), value, key)
