from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic
from msgspec.structs import asdict, replace

from messages.errors import UserError
from nextread.local.ports import free_port
from streams.kafka import admin
from streams.kafka.admin import ensure_topics, require_topics
from streams.kafka.clients import KafkaSettings

DAY_MS = 86_400_000


def config_of(kafka: KafkaSettings, topic: str) -> dict[str, str]:
    client = AdminClient(kafka.client_config())
    (answer,) = client.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in answer.result().items()}


def partition_count(kafka: KafkaSettings, topic: str) -> int:
    return len(AdminClient(kafka.client_config()).list_topics().topics[topic].partitions)


def create(kafka: KafkaSettings, topic: str, partitions: int) -> None:
    client = AdminClient(kafka.client_config())
    client.create_topics([NewTopic(topic, partitions, 1, config={"retention.ms": "12345678"})])[topic].result()


def test_each_topic_has_its_partitions_and_retention(kafka):
    expected = {
        "pageviews": (4, "delete", 30),
        "recommendations": (4, "delete", 3),
        "dead_letters": (1, "delete", 14),
        "journal": (1, "delete", 30),
        "histories": (4, "compact,delete", 365),
        "status": (1, "compact,delete", 1),
    }
    for field, (partitions, policy, days) in expected.items():
        topic = getattr(kafka.topics, field)
        config = config_of(kafka, topic)
        assert (partition_count(kafka, topic), config["cleanup.policy"]) == (partitions, policy)
        assert int(config["segment.ms"]) < int(config["retention.ms"]) == days * DAY_MS
    assert int(config_of(kafka, kafka.topics.histories)["delete.retention.ms"]) == kafka.retention_days * 86_400_000
    for config in (config_of(kafka, kafka.topics.articles), config_of(kafka, kafka.topics.rules)):
        assert (config["cleanup.policy"], int(config["min.compaction.lag.ms"])) == (
            "compact",
            kafka.retention_days * 86_400_000,
        )
    assert config_of(kafka, kafka.topics.journal)["max.message.bytes"] == "4194304"


def test_no_topic_asks_for_what_confluent_cloud_refuses(kafka):
    for topic in asdict(kafka.topics).values():
        config = config_of(kafka, topic)
        assert int(config["segment.bytes"]) >= 50 * 2**20
        assert int(config["segment.ms"]) >= DAY_MS // 6


def test_a_topic_that_exists_is_left_as_it_is(kafka_without_topics):
    kafka = kafka_without_topics
    create(kafka, kafka.topics.pageviews, 3)
    ensure_topics(kafka)
    assert partition_count(kafka, kafka.topics.pageviews) == 3
    assert config_of(kafka, kafka.topics.pageviews)["retention.ms"] == "12345678"


def test_a_journal_of_two_partitions_is_refused(kafka_without_topics):
    create(kafka_without_topics, kafka_without_topics.topics.journal, 2)
    with pytest.raises(UserError, match="has 2 partitions"):
        ensure_topics(kafka_without_topics)


def test_racing_clients_all_succeed(kafka_without_topics):
    kafka = kafka_without_topics
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(ensure_topics, [kafka] * 6))
    assert set(asdict(kafka.topics).values()) <= AdminClient(kafka.client_config()).list_topics().topics.keys()


def test_missing_topics_are_named(kafka_without_topics):
    with pytest.raises(UserError, match=kafka_without_topics.topics.articles):
        require_topics(kafka_without_topics)


def test_more_replicas_than_brokers_are_refused(kafka_without_topics):
    with pytest.raises(UserError, match=r"would not create .* replication factor"):
        ensure_topics(replace(kafka_without_topics, replication=3))


def test_an_unreachable_broker_gives_one_line_and_no_noise(monkeypatch, capfd):
    monkeypatch.setattr(admin, "CONNECT_TIMEOUT_S", 0.5)
    with pytest.raises(UserError, match=r"^Cannot reach Kafka at 127\.0\.0\.1[^\n]*$"):
        ensure_topics(KafkaSettings(servers=f"127.0.0.1:{free_port()}"))
    assert capfd.readouterr().err == ""
