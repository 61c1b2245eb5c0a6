import json
import time

import confluent_kafka
import pytest

from messages.errors import UserError
from messages.events import Article, Pageview
from messages.parsing.settings import InputSettings
from messages.topics import REPLAY_HEADER
from replay.bookmark import Bookmark
from replay.fingerprint import fingerprint
from replay.paced import publish
from replay.publisher import Publisher

CHUNKS = [
    [Article("a", published_at_ms=0), Pageview("u", "a", 60_000), Article("b"), Pageview("u", "b", 80_000)],
    [Pageview("v", "a", 80_000), Pageview("v", "b", 110_000)],
]
EVENTS = [event for chunk in CHUNKS for event in chunk]


class Recorder:
    """A sink and a clock. It is interrupted on the sleep that would pass `interrupt_at_s`."""

    def __init__(self, interrupt_at_s=1000):
        self.now_s, self.interrupt_at_s = 0, interrupt_at_s
        self.sent, self.flushed = [], []

    def monotonic(self):
        return self.now_s

    def sleep(self, seconds):
        self.now_s += seconds
        if self.now_s > self.interrupt_at_s:
            raise KeyboardInterrupt

    def send(self, events):
        self.sent += [(self.now_s, event) for event in events]

    def flush(self):
        self.flushed = [event for _, event in self.sent]


@pytest.mark.parametrize(("speed", "times_s"), [(10, [0, 0, 2, 2, 2, 5]), (None, [0] * 6)])
def test_pageviews_set_the_pace(speed, times_s):
    recorder = Recorder()
    assert publish(CHUNKS, recorder, speed, clock=recorder) == 6
    assert recorder.sent == list(zip(times_s, EVENTS, strict=True))
    assert recorder.flushed == EVENTS


@pytest.mark.parametrize("interrupt_at_s", [1, 3])
def test_an_interrupted_replay_goes_on_where_kafka_has_it(interrupt_at_s):
    first, second, positions = Recorder(interrupt_at_s), Recorder(), []
    with pytest.raises(KeyboardInterrupt):
        publish(CHUNKS, first, 10, on_confirmed=positions.append, clock=first)
    publish(CHUNKS, second, 10, start=positions[-1], clock=second)
    assert first.flushed + second.flushed == EVENTS
    assert second.sent[0][0] == 0


def test_a_bookmark_holds_only_for_the_same_files_settings_and_kafka(tmp_path):
    file = tmp_path / "p.csv"
    file.write_text("one")
    Bookmark(tmp_path, "here", fingerprint([str(file)], [], InputSettings())).save(7)
    assert Bookmark(tmp_path, "here", fingerprint([str(file)], [], InputSettings())).position() == 7
    with pytest.raises(UserError, match="no replay"):
        Bookmark(tmp_path, "there", fingerprint([str(file)], [], InputSettings())).position()
    with pytest.raises(UserError, match="changed"):
        Bookmark(tmp_path, "here", fingerprint([str(file)], [], InputSettings(timezone="Asia/Tokyo"))).position()
    file.write_text("other")
    with pytest.raises(UserError, match="changed"):
        Bookmark(tmp_path, "here", fingerprint([str(file)], [], InputSettings())).position()


def test_messages_are_keyed_numbered_across_both_topics_and_stamped_now(kafka):
    started_ms = time.time() * 1000 - 1
    publish(CHUNKS, Publisher(kafka))
    consumer = confluent_kafka.Consumer(kafka.client_config() | {"group.id": kafka.group})
    partitions = [(kafka.topics.articles, 0), *((kafka.topics.pageviews, n) for n in range(kafka.partitions))]
    consumer.assign([confluent_kafka.TopicPartition(*partition, 0) for partition in partitions])
    by_header = {dict(message.headers())[REPLAY_HEADER]: message for message in consumer.consume(6, 20)}
    consumer.close()

    headers = sorted(by_header)
    messages = [by_header[header] for header in headers]
    assert headers == [headers[0][:8] + bytes([0, 0, 0, 0, 0, 0, 0, number]) for number in range(6)]
    assert [message.key() for message in messages] == [b"a", b"u", b"b", b"u", b"v", b"v"]
    assert [message.topic() == kafka.topics.articles for message in messages] == [True, False, True] + [False] * 3
    assert json.loads(messages[1].value()) == {"user_id": "u", "article_id": "a", "timestamp_ms": 60_000}
    assert all(message.timestamp()[1] >= started_ms for message in messages)
