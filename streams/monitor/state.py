"""What the monitor keeps over a restart."""

from dataclasses import dataclass, field
from typing import Annotated

from messages.deletions import RecentDeletions
from messages.events import Forget
from ranking.stored import Stored, StoredAs
from streams.kafka.offsets import Partition
from streams.monitor.evaluation import OnlineEvaluation

SNAPSHOT = "evaluation.npz"


@dataclass
class MonitorState:
    evaluation: Stored[OnlineEvaluation]
    offset: Stored[int] = 0  # in the journal
    list_offsets: Stored[dict[Partition, int]] = field(default_factory=dict)
    impression_offsets: Stored[dict[Partition, int]] = field(default_factory=dict)
    deletions: Stored[list[tuple[int, Forget]]] = field(default_factory=list)  # by journal offset, until reached
    deleted: Annotated[RecentDeletions, StoredAs(dict[int, int])] = field(default_factory=RecentDeletions)
    read_until_ms: Stored[int] = 0  # the arrival of the journal's last event that was read
