"""Who has lately read something, from the end of the journal."""

from contextlib import closing

from messages.events import Forget, Pageview
from streams.kafka.clients import KafkaSettings
from streams.kafka.journal import JournalReader

_MOST_READERS = 200
_ENTRIES_READ = (8, 64, 512, 4096)  # more only while there are too few readers


def recent_readers(kafka: KafkaSettings) -> list[str]:
    """Latest first."""
    readers: dict[str, None] = {}
    with closing(JournalReader(kafka, 0)) as journal:
        start, end = journal.start(), journal.end()
        for count in _ENTRIES_READ:
            journal.seek(max(end - count, start))
            for event in (event for entry in journal.read_to_end() for event in entry.events):
                if isinstance(event, Pageview | Forget):
                    readers.pop(event.user_id, None)
                if isinstance(event, Pageview):
                    readers[event.user_id] = None
            if len(readers) >= _MOST_READERS or end - count <= start:
                break
    return list(reversed(readers))[:_MOST_READERS]
