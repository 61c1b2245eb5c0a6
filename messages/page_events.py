"""What a message on `pageviews` turns out to be, where it is not simply a pageview of a named article."""

from enum import StrEnum

import msgspec

from messages.events import Pageview


class Skip(StrEnum):
    """Reasons to pass over an event that are no fault of its sender."""

    NO_ARTICLE = "no article (a front page)"
    UNKNOWN_URL = "no article has its URL"
    NO_READER = 'the user id is a word for "no id"'
    OTHER_EVENT = "not a pageview"
    PING = "a ping, which only adds reading time"
    TOMBSTONE = "a tombstone"


class PageEvent(msgspec.Struct, frozen=True, gc=False):
    """It needs the articles or the reader's latest pageviews to become a pageview."""

    view: Pageview  # its `article_id` may be an address
    is_url: bool = False  # then it can be no article's id
    is_ping: bool = False

    @property
    def user_id(self) -> str:
        return self.view.user_id

    @property
    def timestamp_ms(self) -> int:
        return self.view.timestamp_ms
