"""What each role says of itself on the status topic."""

import msgspec

from messages.parsing.unused import UnusedFields
from messages.problems import Problem
from messages.queries import Endpoint


class RoleStatus(msgspec.Struct, tag=True, kw_only=True):
    problems: list[Problem] = []


class InputStatus(RoleStatus, kw_only=True):
    """Of the roles that read what a site sends, since they started."""

    skipped: dict[str, int] = {}  # events, by reason
    unused_fields: dict[str, UnusedFields] = {}  # by kind of message


class IntakeStatus(InputStatus):
    accepted: int = 0
    dead_letters: int = 0


class WorkerStatus(RoleStatus):
    shards: list[int] = []  # empty while it has none, or is taking some over
    offset: int = 0  # journal entries before this one have their lists and histories safe in Kafka
    position: int = 0
    model_version: int | None = None
    lists: int = 0
    busy_s: float = 0.0
    endpoint: Endpoint | None = None  # holds a secret
    answering: list[int] = []  # the shards for which it takes queries
    generation: int = 0  # of the consumer group: of two claims to a shard, the later generation's holds
    shard_count: int = 0
    empty_lists: int = 0
    lacking_vectors: list[int] = []  # the keys of articles that the embedder should take first


class EmbedderStatus(RoleStatus):
    position: int = 0  # the sum of the offsets of `articles` that it has read
    pending: int = 0
    announced: int | None = None
    whole: int | None = None  # the latest live version that has had vectors for the whole archive


class TrainerStatus(RoleStatus):
    pageviews: int = 0  # taken in, with every training run that they called for
    position: int = 0
    wanted: int | None = None  # the version that should be live once it has got there


class MonitorStatus(RoleStatus):
    offset: int = 0
    questions: int = 0
    recall: float | None = None
    mrr: float | None = None
    missing_lists: int = 0


class FeedStatus(msgspec.Struct):
    name: str
    entries: int = 0
    read_ms: int | None = None  # when it last gave a feed, or said that it is unchanged
    fault: str | None = None


class FeedsStatus(RoleStatus):
    feeds: list[FeedStatus] = []


class RefusedWrite(msgspec.Struct):
    at_ms: int
    reason: str
    message: str | None  # its beginning


class WebStatus(InputStatus):
    refused: dict[str, int] = {}  # writes, by reason
    latest_refused: list[RefusedWrite] = []
    widget: dict[str, int] = {}  # its pages, by whether they are articles; and its refused requests, by reason


class NodeStatus(RoleStatus):
    """Of `nextread run` itself, which speaks for the processes that cannot."""

    has_feeds: bool = False


Status = (
    IntakeStatus | WorkerStatus | EmbedderStatus | TrainerStatus | MonitorStatus | FeedsStatus | WebStatus | NodeStatus
)
