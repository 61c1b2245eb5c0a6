"""How far into the journal a shard has come. Each save of its histories ends with this record."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple, Self

from streams.kafka.clients import KafkaSettings
from streams.kafka.offsets import Partition
from streams.kafka.reading import read_between, value_of

PROGRESS_KEY = b"progress"
_RECORDS_SEARCHED = 1000  # a save may have been cut short


class Progress(NamedTuple):
    offset: int = 0  # of the next journal entry
    position: int = 0  # in the inputs
    journal: str = ""  # its identity

    def encode(self) -> bytes:
        return " ".join(map(str, self)).encode()

    @classmethod
    def decode(cls, value: bytes | None) -> Self:
        """Format 1 of the histories has the offset alone."""
        offset, position, journal = [*(value or b"0").decode().split(), "", ""][:3]
        return cls(int(offset), int(position or 0), journal)


def progress_between(
    kafka: KafkaSettings, starts: Mapping[Partition, int], ends: Mapping[Partition, int]
) -> list[tuple[int | None, Progress]]:
    """Each with its shard."""
    messages = chain.from_iterable(read_between(kafka, starts, ends))
    return [(m.partition(), Progress.decode(value_of(m))) for m in messages if m.key() == PROGRESS_KEY]


def slowest_shard(kafka: KafkaSettings, ends: Mapping[Partition, int]) -> Progress:
    """Given the ends of the histories topic."""
    starts = {at: max(end - _RECORDS_SEARCHED, 0) for at, end in ends.items()}
    return min(dict(progress_between(kafka, starts, ends)).values(), default=Progress())
