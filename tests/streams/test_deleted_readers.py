from messages.events import Article, Forget, Pageview
from messages.parsing import InputSettings, to_json
from nextread.commands.train import _journal
from streams import journal
from streams.kafka import Producer


def test_training_from_the_journal_skips_a_reader_before_it_reaches_their_deletion(kafka):
    leaver, stayer, deletion = Pageview("leaver", "a", 1), Pageview("stayer", "a", 2), Forget("leaver")
    producer = Producer(kafka)
    for value in (b"{not json", to_json(deletion)):
        producer.send(kafka.topics.deletions, value)
    journal.append(producer, kafka, [Article("a"), leaver, stayer])
    journal.append(producer, kafka, [deletion])
    producer.flush()
    assert [event for events in _journal(kafka, InputSettings()) for event in events] == [
        Article("a"),
        stayer,
        deletion,
    ]
