import time

import pytest

from streams.intake.inputs import Inputs
from streams.intake.pacing import Pacing
from streams.kafka.clients import KafkaUnavailable, Producer
from streams.kafka.offsets import Offsets
from streams.kafka.reading import Pace
from tests.running import eventually


@pytest.mark.parametrize(
    ("rates", "pace"),
    [
        ([(30, 0)], Pace.FOLLOWING),
        ([(50, 0)], Pace.GATHERING_LONG),
        ([(50, 0), (30, 0)], Pace.GATHERING_LONG),
        ([(50, 0), (10, 0)], Pace.FOLLOWING),
        ([(50, 0), (50, 1)], Pace.FOLLOWING),
        ([(400, 1)], Pace.GATHERING),
        ([(0, 400), (0, 0)], Pace.FOLLOWING),
    ],
)
def test_fetches_gather_only_dense_traffic_and_never_hold_an_awaited_pageview_for_long(rates, pace):
    pacing = Pacing(0)
    for period, (over_http, awaited) in enumerate(rates, 1):
        before = pacing.pace
        assert pacing.note(5 * over_http, 5 * awaited, 5 * period) == (pacing.pace is not before)
    assert pacing.pace is pace


def test_a_change_of_pace_neither_loses_nor_repeats_a_message(kafka):
    producer, inputs, fetched = Producer(kafka), Inputs(kafka, Pace.FOLLOWING), []
    inputs.follow()
    paces = [Pace.GATHERING, Pace.GATHERING_LONG, Pace.FOLLOWING]
    for turn, pace in enumerate(paces):
        for number in range(turn * 10_000, (turn + 1) * 10_000):  # more than one round takes
            producer.send(kafka.topics.pageviews, b"%d" % number, str(number))
        producer.flush()
        fetched += inputs.fetch()[0]
        inputs.change_pace(pace)
        assert inputs.unfinished()
    deadline_s = time.monotonic() + 60
    while inputs.unfinished() and time.monotonic() < deadline_s:
        fetched += inputs.fetch()[0]
    inputs.close()
    assert sorted(int(message.value()) for message in fetched) == list(range(30_000))


def test_the_pace_changes_while_kafka_does_not_answer(kafka, monkeypatch):
    def unanswered(*_):
        raise KafkaUnavailable("Kafka does not answer")

    producer, inputs = Producer(kafka), Inputs(kafka, Pace.GATHERING)
    producer.send(kafka.topics.pageviews, b"waiting")
    producer.flush()
    inputs.follow()
    monkeypatch.setattr(Offsets, "ends", unanswered)
    inputs.change_pace(Pace.FOLLOWING)
    assert len(inputs.unfinished()) == 1
    [message] = eventually(lambda: inputs.fetch()[0], "the message")
    inputs.close()
    assert message.value() == b"waiting"
