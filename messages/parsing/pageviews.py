"""Messages on `pageviews`, which may be any event of a site's tracker."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec

from messages.events import Pageview
from messages.page_events import PageEvent, Skip
from messages.parsing.columns import PAGEVIEW_FIELDS, Columns, names_in
from messages.parsing.envelopes import MAX_MESSAGE_BYTES, Tombstone, decode_object
from messages.parsing.fields import Fields, Matcher
from messages.parsing.layout import PageviewLayout
from messages.parsing.settings import InputSettings
from messages.parsing.times import SECONDS_BY_MISTAKE, TimeReader
from messages.parsing.values import (
    MAX_ENGAGED_S,
    NO_READER,
    Id,
    Rejected,
    to_flag,
    to_fraction,
    to_id,
    to_id_or_url,
    to_label,
    to_reference,
    to_seconds,
    to_text,
    to_url,
)
from messages.urls import is_address

MAX_AHEAD_MS = 5 * 60_000
# How the HTTP API passes on a ping, once it has applied the site's settings.
OWN_PINGS = {"is_ping": "true"}

type Parsed = Pageview | PageEvent | Skip


class _PlainPageview(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A pageview exactly as documented, which one call decodes and checks. Fields are in `Pageview`'s order."""

    user_id: Id
    article_id: Id
    timestamp_ms: Annotated[int, msgspec.Meta(ge=SECONDS_BY_MISTAKE.stop)]
    publisher_id: Id | None = None
    portal_id: Id | None = None
    fraction_read: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    engaged_s: Annotated[float, msgspec.Meta(ge=0, le=MAX_ENGAGED_S)] | None = None
    recommendation_id: Id | None = None
    device: Id | None = None
    referrer: Id | None = None
    region: Id | None = None
    is_subscriber: bool | None = None


_decode_plain = msgspec.json.Decoder(_PlainPageview).decode
_astuple = msgspec.structs.astuple


class PageviewParser:
    def __init__(self, settings: InputSettings, trusts_units: bool) -> None:
        self._layout = PageviewLayout(settings, trusts_units)
        self.matcher = Matcher("pageview", self._layout.columns)
        # A mapping that gives one of our own names another meaning rules out the short way, as a filter on one does.
        usual = _PlainPageview.__struct_fields__
        filters = Columns(dict.fromkeys(settings.only, ()), {name: name for name in settings.only})
        names = names_in(Columns(PAGEVIEW_FIELDS, settings.pageview_columns).match(usual))
        self._has_short_way = names == dict(zip(PAGEVIEW_FIELDS, usual, strict=False)) and not filters.match(usual)

    def from_bytes(self, raw: bytes | None, wall_ms: int, default_ms: int | None = None) -> Parsed:
        """`default_ms` stands in for a missing time."""
        if raw and self._has_short_way:
            try:
                values = _astuple(plain := _decode_plain(raw))
                is_simple = NO_READER.isdisjoint(values) and not is_address(plain.article_id)
                if is_simple and plain.timestamp_ms <= wall_ms + MAX_AHEAD_MS:
                    return Pageview(*values)
            except msgspec.DecodeError, UnicodeDecodeError:
                pass  # the long way accepts more, and names the cause
        try:
            return self.from_fields(self._tab_separated(raw) or decode_object(raw), wall_ms, default_ms)
        except Tombstone:
            return Skip.TOMBSTONE

    def from_fields(self, fields: Mapping[str, Any], wall_ms: int, default_ms: int | None = None) -> Parsed:
        message, layout = Fields(fields, self.matcher), self._layout
        is_view, is_ping = layout.kinds(message.names, lambda own: own.holds_for(message.raw(own.field)))
        if not is_view and not is_ping:
            return Skip.OTHER_EVENT
        article_id = message.optional("article_id", to_id_or_url)
        page = article_id or message.side("url", to_url)
        if page is None and message.names.keys() & {"article_id", "url"}:
            return Skip.NO_ARTICLE
        user_id = message.required("user_id", to_id)
        timestamp_ms = event_time(message, layout.times, wall_ms, default_ms)
        if page is None or user_id in NO_READER:
            return Skip.NO_ARTICLE if page is None else Skip.NO_READER
        view = Pageview(
            user_id,
            page,
            timestamp_ms,
            publisher_id=message.optional("publisher_id", to_reference),
            portal_id=message.optional("portal_id", to_reference),
            fraction_read=message.optional("fraction_read", to_fraction),
            engaged_s=message.optional("engaged_s", to_seconds),
            recommendation_id=message.optional("recommendation_id", to_reference),
            device=message.side("device", to_label),
            referrer=message.side("referrer", to_label),
            region=message.side("region", to_label),
            is_subscriber=message.side("is_subscriber", to_flag),
        )
        is_whole = article_id and not is_ping and not is_address(article_id)
        return view if is_whole else PageEvent(view, article_id is None, is_ping)

    def _tab_separated(self, raw: bytes | None) -> dict[str, str] | None:
        header = self._layout.header
        if not header or not raw or len(raw) > MAX_MESSAGE_BYTES or raw.count(b"\t") != len(header) - 1:
            return None
        return dict(zip(header, (to_text(raw, "the message") or "").rstrip("\r\n").split("\t"), strict=True))


def event_time(message: Fields, times: TimeReader, wall_ms: int, default_ms: int | None = None) -> int:
    column = message.names.get("timestamp", "timestamp_ms")
    own_ms = message.optional("timestamp", lambda value, name: times.to_ms(value, name, wall_ms))
    if (timestamp_ms := default_ms if own_ms is None else own_ms) is None:
        raise Rejected(f"{column} is missing")
    if timestamp_ms < 0:
        raise Rejected(f"{column} is before 1970", timestamp_ms)
    if timestamp_ms > wall_ms + MAX_AHEAD_MS:
        raise Rejected(f"{column} is more than five minutes in the future", timestamp_ms)
    return timestamp_ms
