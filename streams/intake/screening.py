"""From a message of a public topic to its event."""

from typing import Any

import msgspec
from msgspec.structs import force_setattr

from messages.events import Article, Event, Handover, Withdrawal
from messages.page_events import PageEvent, Skip
from messages.parsing.envelopes import Tombstone, decode_object
from messages.parsing.pageviews import MAX_AHEAD_MS
from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from messages.parsing.values import NO_READER, Rejected
from messages.topics import HANDOVER_HEADER, HTTP_HEADER, REPLAY_HEADER, Topics
from ranking.state.clock import DAY_MS
from ranking.state.stored_histories import decode_history

_REPLAYED_AFTER_MS = DAY_MS


class Screening:
    def __init__(self, topics: Topics, settings: InputSettings, aliases: dict[bytes, str]) -> None:
        self._topics = topics
        self._site, self._own = Parser(settings), Parser()
        self.unused_fields = self._site.unused_fields
        self._aliases = aliases
        self._changed_aliases: dict[bytes, str | None] = {}

    def event_in(self, message: Any, headers: dict[str, bytes], wall_ms: int) -> Event | PageEvent | Skip:
        """Raises `Rejected`."""
        topic, raw, topics = message.topic(), message.value(), self._topics
        parser = self._own if REPLAY_HEADER in headers or HTTP_HEADER in headers else self._site
        if topic == topics.pageviews:
            if isinstance(parsed := parser.pageview(raw, wall_ms), Skip):
                return parsed
            view = parsed.view if isinstance(parsed, PageEvent) else parsed
            if view.timestamp_ms > wall_ms - (0 if REPLAY_HEADER in headers else _REPLAYED_AFTER_MS):
                # The producer sets the record's time, so that may be wrong too.
                received_ms = min(max(message.timestamp()[1], view.timestamp_ms - MAX_AHEAD_MS), wall_ms)
                force_setattr(view, "received_ms", received_ms)
            return parsed
        if topic == topics.articles:
            return self._article(parser, message.key(), raw)
        if topic in (topics.impressions, topics.conversions):
            try:
                event = (
                    parser.impression(raw, wall_ms) if topic == topics.impressions else parser.conversion(raw, wall_ms)
                )
            except Tombstone:
                return Skip.TOMBSTONE
            return Skip.NO_READER if event.user_id in NO_READER else event
        if topic == topics.merges:
            return _handover(raw) if HANDOVER_HEADER in headers else parser.merge_from(decode_object(raw))
        return parser.rule(message.key(), raw) if topic == topics.rules else parser.deletion(raw)

    def take_changed_aliases(self) -> dict[bytes, str | None]:
        changed, self._changed_aliases = self._changed_aliases, {}
        return changed

    def _article(self, parser: Parser, key: bytes | None, raw: bytes | None) -> Article | Withdrawal:
        """A tombstone withdraws whatever was last sent under its key."""
        if parser is self._own or not key:
            return parser.article(key, raw)
        try:
            article = parser.article_record(raw)
        except Tombstone:
            return Withdrawal(self._aliases[key]) if key in self._aliases else parser.article(key, None)
        try:
            alias = None if parser.article_id_in(key) == article.article_id else article.article_id
        except Rejected:
            alias = article.article_id
        if alias != self._aliases.get(key):
            self._aliases.pop(key, None)
            self._aliases |= {key: alias} if alias else {}
            self._changed_aliases[key] = alias
        return article


def _handover(raw: bytes | None) -> Handover:
    """Its history is checked here, as no worker could get past it in the journal."""
    try:
        handover = msgspec.msgpack.decode(raw or b"", type=Handover)
        decode_history(handover.history)
    except msgspec.DecodeError as error:
        raise Rejected("the handover is damaged", str(error)) from None
    return handover
