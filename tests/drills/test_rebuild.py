"""What editors and readers decided outlasts whatever Kafka has dropped."""

import shutil

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.running import eventually
from tests.site import Machine, Site


def drop_records(kafka, topic, before=OFFSET_END):
    """As retention or compaction would."""
    admin, at = AdminClient(kafka.client_config()), TopicPartition(topic, 0, before)
    assert admin.delete_records([at])[at].result(30).low_watermark > 0


def with_plain_topics(kafka, *topics):
    """Kafka deletes records on request only from topics that are not merely compacted."""
    admin = AdminClient(kafka.client_config())
    for created in admin.create_topics([NewTopic(topic, 1) for topic in topics]).values():
        created.result()
    return kafka


def test_what_was_accepted_outlasts_rejects_the_journal_and_the_local_state(kafka_without_topics, tmp_path):
    kafka = with_plain_topics(
        kafka_without_topics, kafka_without_topics.topics.articles, kafka_without_topics.topics.rules
    )
    with Machine(tmp_path / "data", kafka) as service:
        site = Site(service)
        site.send(site.topics.articles, site.article("keyed"), "row 17")
        site.post("articles", [site.article(name) for name in ("a1", "a2")])
        site.send(site.topics.rules, {"action": "block", "article_id": site.id("a1")}, "legal")
        site.post("pageviews", view := site.view("leaver", "a2"))
        site.delete("leaver")
        site.send(site.topics.rules, {"action": "blok"}, "legal")
        site.send(site.topics.articles, b"{not json", site.id("a2"))
        site.post("pageviews", site.view("stayer", "pulled"))
        site.send(site.topics.articles, None, site.id("pulled"))
        eventually(lambda: service.settle().dead_letters == 2, "the rejects")
        service.kill("intake")  # before it commits
        service.stop()
    drop_records(kafka, kafka.topics.rules, before=1)
    drop_records(kafka, kafka.topics.articles, before=3)
    with service:  # the new intake mends what the abort takes away
        service.settle()
    drop_records(kafka, kafka.topics.journal)
    shutil.rmtree(service.folder / "state")
    with service:
        eventually(site.is_ready, "the restart")
        assert sorted(site.offered()) == ["a2", "keyed"]
        assert site.history("stayer") == ["pulled"]
        site.send(site.topics.articles, None, "row 17")
        site.post("pageviews", view)
        assert (site.offered(), site.history("leaver")) == (["a2"], [])
