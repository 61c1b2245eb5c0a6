"""The monitor's processor time for each pageview, Kafka's client included, on a generated newsroom."""

import tempfile
import time
from pathlib import Path
from random import Random
from threading import Event as Flag
from threading import Thread

from messages.experiments import ExperimentSettings
from messages.recommendations import Item, encode, recommendation
from nextread.local.broker import start_broker, wait_for_broker
from nextread.local.children import Supervisor
from nextread.runtime import prepare_process
from replay.newsroom import generate
from streams.kafka import journal
from streams.kafka.admin import ensure_topics
from streams.kafka.clients import KafkaSettings, Producer
from streams.kafka.offsets import Offsets
from streams.monitor.role import Monitor, MonitorOptions
from streams.status.board import StatusBoard
from streams.status.roles import MonitorStatus


def fill(kafka: KafkaSettings) -> int:
    newsroom, producer, random = generate(readers=3000), Producer(kafka), Random(0)
    for start in range(0, len(newsroom.pageviews), 1000):
        views = newsroom.pageviews[start : start + 1000]
        journal.append(producer, kafka, views)
        for view in views:
            listed = random.sample(newsroom.articles, 10)
            items = [Item(article.article_id, 1.234, "trending") for article in listed]
            message = encode(recommendation(view, "fused", 1, items))
            producer.send(kafka.topics.recommendations, message, view.user_id)
    producer.flush()
    return len(newsroom.pageviews)


def seconds_to_catch_up(kafka: KafkaSettings, folder: Path) -> float:
    board, stop = StatusBoard(kafka), Flag()
    end = sum(Offsets(kafka, kafka.topics.journal).ends().values())
    monitor = Monitor(kafka, MonitorOptions("fused", ExperimentSettings(), 0), folder)
    began_s, thread = time.process_time(), Thread(target=monitor.run, args=[stop])
    thread.start()
    while not ((status := board.one(MonitorStatus)) and status.offset == end):
        time.sleep(0.2)
        board.refresh()
    spent_s = time.process_time() - began_s
    stop.set()
    thread.join()
    board.close()
    return spent_s


def main() -> None:
    prepare_process()
    with tempfile.TemporaryDirectory() as name, Supervisor(Path(name)) as supervisor:
        kafka = KafkaSettings(servers=start_broker(supervisor, Path(name)))
        wait_for_broker(supervisor, kafka.servers)
        ensure_topics(kafka)
        count = fill(kafka)
        seconds_to_catch_up(kafka, Path(name, "warm-up"))
        for run in range(3):
            spent_s = seconds_to_catch_up(kafka, Path(name, f"run-{run}"))
            print(f"{count:,} pageviews: {spent_s / count * 1e6:.1f} µs each")


if __name__ == "__main__":
    main()
