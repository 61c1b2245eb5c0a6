"""Real servers, started once for the whole test run."""

import uuid
from collections.abc import Iterator

import pytest

from messages.topics import Topics
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from nextread.local.milvus import start_milvus, wait_for_milvus
from streams.admin import ensure_topics
from streams.kafka import KafkaSettings


@pytest.fixture(scope="session")
def broker(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder = tmp_path_factory.mktemp("kafka")
    with Supervisor(folder) as supervisor:
        address = start_broker(supervisor, folder)
        wait_for_broker(supervisor, address)
        yield address


@pytest.fixture(scope="session")
def milvus_uri(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    folder = tmp_path_factory.mktemp("milvus")
    with Supervisor(folder) as supervisor:
        uri = start_milvus(supervisor, folder / "data")
        wait_for_milvus(supervisor, uri)
        yield uri


@pytest.fixture
def kafka_without_topics(broker: str) -> KafkaSettings:
    """A group and topic names that no other test uses."""
    prefix = uuid.uuid4().hex[:8]
    topics = Topics(**{field: f"{prefix}-{field.replace('_', '-')}" for field in Topics.__struct_fields__})
    return KafkaSettings(servers=broker, group=prefix, partitions=4, topics=topics)


@pytest.fixture
def kafka(kafka_without_topics: KafkaSettings) -> KafkaSettings:
    ensure_topics(kafka_without_topics)
    return kafka_without_topics
