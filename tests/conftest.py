"""Real servers, started once for the whole test run."""

import os
import subprocess
import sys
from collections.abc import Iterator

import pytest

from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from nextread.local.milvus import start_milvus, wait_for_milvus
from nextread.runtime import prepare_environment
from streams.kafka.admin import ensure_topics
from streams.kafka.clients import KafkaSettings
from tests.site import own_topics

prepare_environment()  # as in every role, whose parts many tests run in this process
# Java's second compiler pays off only after a minute of load.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")

_WARM_UP = "import pathlib, tests.desk; tests.desk.Desk(pathlib.Path()).recommender.warm_up()"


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
    return own_topics(broker)


@pytest.fixture
def kafka(kafka_without_topics: KafkaSettings) -> KafkaSettings:
    ensure_topics(kafka_without_topics)
    return kafka_without_topics


def pytest_sessionstart(session: pytest.Session) -> None:
    """Compiles the loops once, or the tests' first processes would all do so at the same time."""
    if session.config.getoption("numprocesses"):
        subprocess.run([sys.executable, "-c", _WARM_UP], cwd=session.config.rootpath, check=True)
