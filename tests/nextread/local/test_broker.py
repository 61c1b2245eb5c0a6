import socket

import psutil
import pytest
from confluent_kafka import Consumer, TopicPartition

from messages.errors import UserError
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from nextread.local.milvus import start_milvus
from streams.kafka.admin import ensure_topics
from streams.kafka.clients import KafkaSettings, Producer


def test_a_message_survives_a_kill_and_a_restart_on_another_port(tmp_path):
    folder = tmp_path / "odd, náme"
    with Supervisor(tmp_path) as supervisor:
        kafka = KafkaSettings(start_broker(supervisor, folder))
        wait_for_broker(supervisor, kafka.servers)
        ensure_topics(kafka)
        producer = Producer(kafka)
        producer.send("articles", b"kept", "1")
        producer.flush()
        del producer
        java = psutil.Process(supervisor.pids()["kafka"])
        assert {connection.laddr.ip for connection in java.net_connections()} == {"127.0.0.1"}
        java.kill()
    with Supervisor(tmp_path) as supervisor:
        address = start_broker(supervisor, folder)
        wait_for_broker(supervisor, address)
        with Consumer({"bootstrap.servers": address, "group.id": "test"}) as consumer:
            consumer.assign([TopicPartition("articles", 0, 0)])
            assert consumer.poll(30).value() == b"kept"


@pytest.mark.parametrize("start", [start_broker, start_milvus])
def test_a_taken_or_impossible_port_is_refused(tmp_path, start):
    with socket.create_server(("127.0.0.1", 0)) as taken, Supervisor(tmp_path) as supervisor:
        for port in (taken.getsockname()[1], 70_000):
            with pytest.raises(UserError, match=f"Cannot use port {port} for"):
                start(supervisor, tmp_path, port)
        assert supervisor.pids() == {}
