import asyncio
import random
import socket

from aiokafka.client import AIOKafkaClient
from aiokafka.structs import BrokerMetadata

from nextread.local.ports import LOOPBACK
from streams.worker.faust_internals import hurry_heartbeats

HUNG = 99


def test_a_hung_broker_does_not_hold_up_the_news_of_the_cluster(broker, monkeypatch):
    async def brokers_after_an_update(hung_port):
        client = AIOKafkaClient(bootstrap_servers=broker, request_timeout_ms=600_000)
        await client.bootstrap()
        client.cluster._brokers[HUNG] = BrokerMetadata(HUNG, LOOPBACK, hung_port, None)
        orders = iter([[HUNG, 1], [HUNG, 1], [1, HUNG]])
        monkeypatch.setattr(random, "shuffle", lambda ids: ids.sort(key=next(orders).index))
        try:
            assert await asyncio.wait_for(client.force_metadata_update(), 60)
            return [known.nodeId for known in client.cluster.brokers()]
        finally:
            await client.close()

    hurry_heartbeats()
    with socket.create_server((LOOPBACK, 0)) as hung:
        assert asyncio.run(brokers_after_an_update(hung.getsockname()[1])) == [1]
