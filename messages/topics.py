"""Topic names."""

import msgspec

# A replay numbers its messages across both input topics, so that the intake can restore their order.
# The header's value is 8 random bytes that name the replay, then the number from 0 as 8 big-endian bytes.
REPLAY_HEADER = "nextread-replay"


class Topics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    articles: str = "articles"
    pageviews: str = "pageviews"
    recommendations: str = "recommendations"
    impressions: str = "impressions"
    deletions: str = "deletions"
    rules: str = "rules"
    dead_letters: str = "dead-letters"
    journal: str = "nextread-journal"
    histories: str = "nextread-histories"
    status: str = "nextread-status"
