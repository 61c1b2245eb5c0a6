"""Topic names, and the headers that nextread puts on the messages that it writes to its own inputs."""

import msgspec

# A replay numbers its messages across both input topics, so that the intake can restore their order.
# The header's value is 8 random bytes that name the replay, then the number from 0 as 8 big-endian bytes.
REPLAY_HEADER = "nextread-replay"
# Like a replay, the HTTP API has applied the site's input settings already.
HTTP_HEADER = "nextread-http"
# On a patched article: how far `articles` had been accepted when it was read. A change since then voids the patch.
BASED_ON_HEADER = "nextread-based-on"
# On `merges`: a worker's `Handover`, in MessagePack.
HANDOVER_HEADER = "nextread-handover"


def own_headers(based_on: int | None = None) -> dict[str, bytes]:
    """For a message that has our names and units already."""
    return {HTTP_HEADER: b""} | ({} if based_on is None else {BASED_ON_HEADER: based_on.to_bytes(8)})


class Topics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    articles: str = "articles"
    pageviews: str = "pageviews"
    recommendations: str = "recommendations"
    impressions: str = "impressions"
    conversions: str = "conversions"
    merges: str = "merges"
    deletions: str = "deletions"
    rules: str = "rules"
    dead_letters: str = "dead-letters"
    journal: str = "nextread-journal"
    histories: str = "nextread-histories"
    status: str = "nextread-status"
    accepted: str = ""  # named after the consumer group if not set, so that services on one cluster never share it

    @property
    def of_readers(self) -> tuple[str, ...]:
        """The inputs that a deletion covers."""
        return self.pageviews, self.impressions, self.conversions, self.merges

    @property
    def lagging(self) -> tuple[str, ...]:
        """The inputs that count towards the lag."""
        return self.articles, *self.of_readers
