"""What the monitor keeps over a restart."""

from dataclasses import dataclass, field

from ranking.stored import Stored
from streams.kafka.offsets import Partition
from streams.monitor.evaluation import OnlineEvaluation

SNAPSHOT = "evaluation.npz"


@dataclass
class MonitorState:
    evaluation: Stored[OnlineEvaluation]
    offset: Stored[int] = 0  # in the journal
    list_offsets: Stored[dict[Partition, int]] = field(default_factory=dict)
    read_until_ms: Stored[int] = 0  # the arrival of the journal's last event that was read
