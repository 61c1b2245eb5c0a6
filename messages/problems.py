"""What is wrong with a service, as `status`, `/readyz` and the metrics tell it."""

from typing import Literal, get_args

import msgspec

ProblemKind = Literal[
    "kafka_unavailable",
    "disk_full",
    "role_down",
    "role_failing",
    "role_stuck",
    "open_transaction",
    "empty_lists",
    "missing_lists",
    "refused_writes",
    "feed_broken",
    "model_unavailable",
    "model_damaged",
    "milvus_unavailable",
    "embedding_failed",
    "encoder_unavailable",
    "training_failed",
    "feature_failed",
    "feature_missing",
    "snapshot_failed",
]
PROBLEM_KINDS: tuple[ProblemKind, ...] = get_args(ProblemKind)


class Problem(msgspec.Struct, frozen=True):
    kind: ProblemKind
    cause: str  # one line
