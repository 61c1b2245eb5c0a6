"""The product's local broker, for whatever is timed without the service."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import astuple

from messages.topics import Topics
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from streams.kafka.admin import ensure_topics
from streams.kafka.clients import KafkaSettings
from streams.kafka.offsets import Offsets
from tests.running import eventually


@contextmanager
def local_broker(folder: Path) -> Iterator[str]:
    with Supervisor(folder / "logs") as supervisor:
        servers = start_broker(supervisor, folder / "kafka")
        wait_for_broker(supervisor, servers)
        yield servers


def fresh_topics(servers: str, prefix: str) -> KafkaSettings:
    topics = Topics(**{name: f"{prefix}-{name}".replace("_", "-") for name in Topics.__struct_fields__})
    kafka = KafkaSettings(servers=servers, group=prefix, topics=topics)
    ensure_topics(kafka)
    eventually(Offsets(kafka, *astuple(topics)).ends, "the new topics to have leaders")
    return kafka
