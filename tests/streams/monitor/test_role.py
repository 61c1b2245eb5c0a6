"""The intake and the monitor on a real broker. The tests write the lists, so that the scores are known."""

import time
from contextlib import contextmanager
from threading import Event as Flag
from threading import Thread

import orjson

from messages.events import Forget, Pageview
from messages.experiments import ExperimentSettings, Group
from messages.parsing.parser import to_json
from messages.parsing.settings import InputSettings
from messages.recommendations import Item, encode, recommendation
from streams.intake import Intake
from streams.kafka.clients import Producer
from streams.kafka.journal import JournalReader
from streams.monitor.figures import latest_figures
from streams.monitor.role import Monitor, MonitorOptions
from streams.status.board import StatusBoard
from streams.status.roles import MonitorStatus

START = 1_700_000_000_000
OPTIONS = MonitorOptions("fused", ExperimentSettings("ab", (Group("a", "fused"), Group("b", "popular"))), 0)


@contextmanager
def running(role):
    stop = Flag()
    thread = Thread(target=role.run, args=[stop])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def figures_once(board, condition):
    for _ in range(600):
        board.refresh()
        if (figures := latest_figures(board)) and condition(figures):
            return figures
        time.sleep(0.1)
    raise AssertionError(figures)


def test_the_figures_follow_the_topics_and_go_on_after_a_restart(kafka, tmp_path):
    producer, topics, board = Producer(kafka), kafka.topics, StatusBoard(kafka)
    journal = JournalReader(kafka, 0)

    def read(article, minute, listed, clicked_in=None):
        view = Pageview("secret", article, START + minute * 60_000, recommendation_id=clicked_in)
        arrived_ms = time.time_ns() // 1_000_000 - 1000
        message = encode(recommendation(view, "fused", 1, [Item(name) for name in listed]))
        producer.send(topics.pageviews, to_json(view), "secret", timestamp=arrived_ms)
        producer.send(topics.recommendations, message, "secret", timestamp=arrived_ms + 40)
        producer.flush()

    def show(list_id):
        fields = {"recommendation_id": list_id, "user_id": "secret", "timestamp_ms": START, "group": "b"}
        producer.send(topics.impressions, orjson.dumps(fields))

    show("first")
    show("first")
    producer.send(topics.impressions, b'{"user_id": "secret"}')
    read("a", 0, "xb")
    read("b", 1, "c", clicked_in="first")
    with running(Intake(kafka, InputSettings())):
        with running(Monitor(kafka, OPTIONS, tmp_path)):
            figures = figures_once(board, lambda f: f.latest_dead_letters and f.experiment.overall.groups[1].clicks)
        assert figures.quality.overall.mrr == {"served": 0.5, "popular": 0}
        assert [letter.topic for letter in figures.latest_dead_letters] == [topics.impressions]

        show("second")
        read("c", 2, "x")
        read("d", 90, "x")
        assert b"secret" in (tmp_path / "evaluation.npz").read_bytes()
        with running(Monitor(kafka, OPTIONS, tmp_path)):
            figures = figures_once(board, lambda f: f.event_ms == START + 90 * 60_000)
            offset = journal.end()
            producer.send(topics.deletions, to_json(Forget("secret")), "secret")
            producer.flush()
            figures_once(board, lambda _: board.one(MonitorStatus).offset > offset)
        assert b"secret" not in (tmp_path / "evaluation.npz").read_bytes()
    board.close()
    journal.close()
    assert (figures.quality.overall.questions, figures.quality.overall.mrr["served"]) == (2, 0.75)
    assert (figures.traffic.latency_sum_ms, figures.dead_letters) == (4 * 40, 1)
    group = figures.experiment.overall.groups[1]
    assert [interval.value for interval in group.measures.values()][:3] == [1 / 2, 0, 60]
