from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from messages.events import Article, Rule
from messages.parsing import InputSettings, Parser, to_json
from streams import journal
from streams.kafka import KafkaSettings, Producer


def test_rules_and_articles_outlast_the_journal(kafka: KafkaSettings) -> None:
    article, rule, producer = Article("a"), Rule("legal", "block", "a"), Producer(kafka)
    producer.send(kafka.topics.articles, to_json(article), "a")
    producer.send(kafka.topics.rules, to_json(rule), "legal")
    journal.append(producer, kafka, [article, rule])
    producer.flush()
    admin, start = AdminClient(kafka.client_config()), TopicPartition(kafka.topics.journal, 0, 1)
    for deletion in admin.delete_records([start]).values():
        deletion.result()

    reader = journal.JournalReader(kafka, 0)
    assert [event for events in reader.expired_articles(0, Parser(InputSettings())) for event in events] == [
        article,
        rule,
    ]
    assert reader.last_kept_end() == 0
    reader.close()
