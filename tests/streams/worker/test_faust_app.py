import subprocess
import sys
from contextlib import contextmanager
from itertools import islice

import msgspec
from confluent_kafka.admin import AdminClient, NewTopic

_SHARING_OUT = """
import asyncio, os, pathlib, sys, threading, msgspec
from streams.worker.faust_app import AgentHost, make_app
from streams.worker.faust_internals import active_partitions, assign_only, settled_generation
from streams.kafka.clients import KafkaSettings

async def run(kafka):
    app = make_app(kafka, "test", pathlib.Path(sys.argv[2]))
    app.Table("table", changelog_topic=app.topic(kafka.group, partitions=3))
    assign_only(app, 2)
    app.conf.broker_max_poll_interval = float(sys.argv[3])

    async def report():
        if settled_generation(app):
            print(settled_generation(app), active_partitions(app, kafka.group), flush=True)

    await AgentHost(app).run(threading.Event(), report, report)

threading.Timer(100, os._exit, [1]).start()  # sooner than Faust would look again by default
asyncio.run(run(msgspec.json.decode(sys.argv[1], type=KafkaSettings)))
"""


@contextmanager
def reports_of_a_worker(kafka, folder, max_poll_interval_s=1000):
    """Its generation and shards, ten times a second while it has settled."""
    command = [sys.executable, "-c", _SHARING_OUT, msgspec.json.encode(kafka), folder, str(max_poll_interval_s)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            yield (line.rstrip().split(" ", 1) for line in worker.stdout)
        finally:
            worker.kill()


def create_topic(kafka):
    admin = AdminClient(kafka.client_config())
    admin.create_topics([NewTopic(kafka.group, 3, 1)])[kafka.group].result()


def test_a_topic_that_the_broker_did_not_name_at_first_is_shared_out_later_up_to_its_shards(kafka, tmp_path):
    with reports_of_a_worker(kafka, tmp_path) as reports:
        assert next(reports)[1] == "[]"
        create_topic(kafka)
        assert next(shards for _, shards in reports if shards != "[]") == "[0, 1]"


def test_a_worker_keeps_its_shards_although_faust_fetches_nothing(kafka, tmp_path):
    create_topic(kafka)
    with reports_of_a_worker(kafka, tmp_path, max_poll_interval_s=3) as reports:
        first = next(report for report in reports if report[1] == "[0, 1]")
        assert list(islice(reports, 80)) == [first] * 80
