from threading import Event as Flag

from messages.events import Article, Forget, Pageview
from messages.parsing.parser import to_json
from messages.parsing.settings import InputSettings
from nextread.cli.train import _journal
from streams.intake import Intake
from streams.kafka import journal
from streams.kafka.clients import Producer


def test_training_from_the_journal_skips_a_reader_before_it_reaches_their_deletion(kafka):
    leaver, stayer, deletion = Pageview("leaver", "a", 1), Pageview("stayer", "a", 2), Forget("leaver")
    producer, stop = Producer(kafka), Flag()
    producer.send(kafka.topics.deletions, to_json(deletion))
    journal.append(producer, kafka, [Article("a"), leaver, stayer], position=3)
    journal.append(producer, kafka, [deletion], position=3)
    producer.flush()
    stop.set()
    Intake(kafka, InputSettings()).run(stop)
    assert [event for events in _journal(kafka) for event in events] == [Article("a"), stayer, deletion]
