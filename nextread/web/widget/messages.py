"""What the script sends and gets, and what the service signs for it to bring back."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from messages.parsing.values import Id
from messages.urls import MAX_URL_LENGTH

MOST_ITEMS = 20
MOST_CLICKS = 5
_Url = Annotated[str, Meta(max_length=MAX_URL_LENGTH)]


class _Request(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """It has no reader's id and no time, and sending one is an error."""


class Click(_Request):
    url: _Url
    recommendation_id: Id


class _OnPage(_Request, kw_only=True):
    url: _Url = ""
    portal_id: Id | None = None
    is_subscriber: bool | None = None


class PageviewRequest(_OnPage, kw_only=True):
    token: str
    device: Literal["desktop", "mobile"] | None = None
    referrer: Id | None = None
    clicks: Annotated[list[Click], Meta(max_length=MOST_CLICKS)] = []  # the reader's latest, on any list


class ListRequest(_OnPage, kw_only=True):
    token: str | None = None
    placement: Id | None = None
    limit: Annotated[int, Meta(ge=1, le=MOST_ITEMS)] | None = None


class ReadingRequest(_Request, kw_only=True):
    receipt: str
    fraction_read: Annotated[float, Meta(ge=0, le=1)]
    engaged_s: Annotated[float, Meta(ge=0)]


class ImpressionRequest(_Request, kw_only=True):
    receipt: str
    shown: Annotated[list[Annotated[int, Meta(ge=0)]], Meta(max_length=MOST_ITEMS)]  # places in the list, from 0


class Reader(msgspec.Struct, array_like=True):
    user_id: str


class Visit(msgspec.Struct, array_like=True):
    """A pageview whose article is still to be looked up, as a feed may bring that only later."""

    user_id: str
    timestamp_ms: int
    url: str
    portal_id: str | None
    recommendation_id: str | None
    device: str | None
    referrer: str | None
    is_subscriber: bool | None


class Link(msgspec.Struct, omit_defaults=True):
    """Nothing of the reader's history, and no score."""

    title: str | None = None
    url: str | None = None
    image_url: str | None = None
    reason: str | None = None


class Links(msgspec.Struct):
    items: list[Link]
    strategy: str
    recommendation_id: str | None
    receipt: str | None = None  # its impression, signed
