import subprocess
import sys

import msgspec
from confluent_kafka.admin import AdminClient, NewTopic

_SHARING_OUT = """
import asyncio, os, pathlib, sys, threading, msgspec
from streams.worker.faust_app import AgentHost, make_app
from streams.worker.faust_internals import active_partitions, assign_only, settled_generation
from streams.kafka.clients import KafkaSettings

async def run(kafka):
    app, seen = make_app(kafka, "test", pathlib.Path(sys.argv[2])), []
    app.Table("table", changelog_topic=app.topic(kafka.group, partitions=3))
    assign_only(app, 2)

    async def report():
        if settled_generation(app) and (shards := active_partitions(app, kafka.group)) not in seen:
            seen.append(shards)
            print(shards, flush=True)

    await AgentHost(app).run(threading.Event(), report, report)

threading.Timer(100, os._exit, [1]).start()  # sooner than Faust would look again by default
asyncio.run(run(msgspec.json.decode(sys.argv[1], type=KafkaSettings)))
"""


def test_a_topic_that_the_broker_did_not_name_at_first_is_shared_out_later_up_to_its_shards(kafka, tmp_path):
    command = [sys.executable, "-c", _SHARING_OUT, msgspec.json.encode(kafka), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert worker.stdout.readline() == "[]\n"
            admin = AdminClient(kafka.client_config())
            admin.create_topics([NewTopic(kafka.group, 3, 1)])[kafka.group].result()
            assert worker.stdout.readline() == "[0, 1]\n"
        finally:
            worker.kill()
