"""Messages of the public topics: bytes or decoded fields to validated events, and back."""

from collections.abc import Mapping
from typing import Any

import msgspec
import orjson

from messages.events import Article, Conversion, Event, Forget, Impression, Merge, Rule, RuleRemoval, Withdrawal
from messages.page_events import PageEvent
from messages.parsing.columns import ARTICLE_FIELDS, CONVERSION_FIELDS, IMPRESSION_FIELDS, Columns
from messages.parsing.envelopes import Tombstone, decode_key, decode_object
from messages.parsing.fields import Fields, Matcher
from messages.parsing.pageviews import OWN_PINGS, PageviewParser, event_time
from messages.parsing.rules import rule_from
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from messages.parsing.unused import UnusedFields
from messages.parsing.values import (
    NO_READER,
    Rejected,
    to_amount,
    to_flag,
    to_id,
    to_ids,
    to_labels,
    to_names,
    to_reference,
    to_share,
    to_text,
)

MAX_ARTICLE_BYTES = 900_000  # leaves room for a key, headers and an envelope in Kafka's default 1 MB
LATEST_PUBLICATION_MS = 4_102_444_800_000  # 2100

_encode = msgspec.json.Encoder().encode


class TooLarge(Rejected):
    pass


def to_json(event: Event | PageEvent) -> bytes:
    if isinstance(event, PageEvent):
        fields = orjson.loads(to_json(event.view)) | (OWN_PINGS if event.is_ping else {})
        return orjson.dumps({"url": fields.pop("article_id"), **fields} if event.is_url else fields)
    tagged = _encode(event)
    # The tag is always the first field, and a class name has no comma.
    return b"{" + tagged[tagged.index(b",") + 1 :]


class Parser:
    """Every method returns an event or raises `Rejected`, whatever it is given."""

    def __init__(self, settings: InputSettings | None = None) -> None:
        """Without settings it reads what nextread has written itself, whose names and units are right already."""
        self._is_own, settings = settings is None, settings or InputSettings(pings=OWN_PINGS)
        self._times = TimeReader(settings, trusts_units=self._is_own)
        self._match_article = Matcher("article", Columns(ARTICLE_FIELDS, settings.article_columns))
        self._match_key = Matcher("article", self._match_article.columns)  # apart, as a key's fields are never unused
        self._match_impression = Matcher("impression", Columns(IMPRESSION_FIELDS, settings.impression_columns))
        self._match_conversion = Matcher("conversion", Columns(CONVERSION_FIELDS, settings.conversion_columns))
        pageviews = PageviewParser(settings, self._is_own)
        self._match_pageview = pageviews.matcher
        self.pageview, self.pageview_from = pageviews.from_bytes, pageviews.from_fields

    def unused_fields(self) -> dict[str, UnusedFields]:
        """Of all messages so far, by their kind."""
        matchers = self._match_pageview, self._match_article, self._match_impression, self._match_conversion
        return {matcher.kind: matcher.unused for matcher in matchers if matcher.unused.names}

    def impression(self, raw: bytes | None, wall_ms: int, default_ms: int | None = None) -> Impression:
        return self.impression_from(decode_object(raw), wall_ms, default_ms)

    def impression_from(self, fields: Mapping[str, Any], wall_ms: int, default_ms: int | None = None) -> Impression:
        message = Fields(fields, self._match_impression)
        return Impression(
            message.required("recommendation_id", to_id),
            message.required("user_id", to_id),
            event_time(message, self._times, wall_ms, default_ms),
            group=message.optional("group", to_id),
            portal_id=message.optional("portal_id", to_reference),
            placement=message.optional("placement", to_id),
            article_ids=message.optional("article_ids", to_ids) or (),
        )

    def conversion(self, raw: bytes | None, wall_ms: int) -> Conversion:
        return self.conversion_from(decode_object(raw), wall_ms)

    def conversion_from(self, fields: Mapping[str, Any], wall_ms: int) -> Conversion:
        message = Fields(fields, self._match_conversion)
        return Conversion(
            message.required("user_id", to_id),
            event_time(message, self._times, wall_ms),
            article_id=message.optional("article_id", to_reference),
            recommendation_id=message.optional("recommendation_id", to_reference),
            value=message.optional("value", to_amount),
        )

    def page(self, raw: bytes | None) -> list[str]:
        """The ids of the articles to rank."""
        fields = decode_object(raw)
        if not isinstance(fields.get("article_ids"), list):
            raise Rejected("article_ids is missing, or not a list")
        if unknown := sorted(fields.keys() - {"article_ids"}):
            raise Rejected("the body has only article_ids, and the rest are parameters of the URL", unknown[0])
        return list(to_ids(fields["article_ids"], "article_ids") or ())

    def merge_from(self, fields: Mapping[str, Any]) -> Merge:
        message = Fields(fields)
        user_id, from_id = message.required("user_id", to_id), message.required("from", to_id)
        if user_id == from_id:
            raise Rejected("from is the reader's own id")
        if not NO_READER.isdisjoint((user_id, from_id)):
            raise Rejected('a word for "no id" cannot be merged')
        return Merge(user_id, from_id, message.optional("request_id", to_id))

    def deletion(self, raw: bytes | None) -> Forget:
        message = Fields(decode_object(raw))
        return Forget(message.required("user_id", to_id), message.optional("request_id", to_id))

    def rule(self, key: bytes | None, raw: bytes | None) -> Rule | RuleRemoval:
        rule_id = self._id_in(key, "rule_id", None)
        if rule_id is None:
            raise Rejected("a rule needs its id as the key")
        try:
            return self.rule_from(rule_id, decode_object(raw))
        except Tombstone:
            return RuleRemoval(rule_id)

    def rule_from(self, rule_id: str, fields: Mapping[str, Any]) -> Rule:
        return rule_from(rule_id, fields, self._times)

    def article(self, key: bytes | None, raw: bytes | None) -> Article | Withdrawal:
        try:
            return self.article_record(raw)
        except Tombstone:
            if (article_id := self.article_id_in(key)) is None:
                raise Rejected("a withdrawal needs the article id as its key") from None
            return Withdrawal(article_id)

    def article_id_in(self, key: bytes | None) -> str | None:
        return self._id_in(key, "article_id", self._match_key)

    def _id_in(self, key: bytes | None, field: str, matcher: Matcher | None) -> str | None:
        value = key if self._is_own or not key else decode_key(key)
        return Fields(value, matcher).optional(field, to_id) if isinstance(value, dict) else to_id(value, "the key")

    def article_record(self, raw: bytes | None) -> Article:
        return self.article_from(decode_object(raw))

    def patched(self, article: Article, changes: Mapping[str, Any]) -> Article:
        """Only the named fields change, and a null empties one."""
        match = self._match_article.columns.match(changes)
        # A mistyped field would look like a correction that was made.
        if unknown := sorted(changes.keys() - {place.column for places in match.values() for place in places}):
            raise Rejected("an article has no such field", unknown[0])
        message = Fields(changes, self._match_article)
        named = self._article_in(message, message.optional("article_id", to_id) or article.article_id)
        if named.article_id != article.article_id:
            raise Rejected(f"{message.names['article_id']} is not the id in the path")
        # An object that holds several of our fields may have come with only some.
        given = {field for field, places in match.items() if not places[0].steps or message.raw(field) is not None}
        fields = [field for field in Article.__struct_fields__ if field.removesuffix("_ms") in given]
        return _within_size(msgspec.structs.replace(article, **{field: getattr(named, field) for field in fields}))

    def article_from(self, fields: Mapping[str, Any]) -> Article:
        message = Fields(fields, self._match_article)
        return self._article_in(message, message.required("article_id", to_id))

    def _article_in(self, message: Fields, article_id: str) -> Article:
        article = Article(
            article_id,
            title=message.optional("title", to_text),
            teaser=message.optional("teaser", to_text),
            body=message.optional("body", to_text),
            url=message.optional("url", to_text),
            category=message.optional("category", to_names),
            publisher_id=message.optional("publisher_id", to_id),
            portal_id=message.optional("portal_id", to_names),
            is_paywalled=message.optional("is_paywalled", to_flag),
            published_at_ms=message.optional("published_at", self._times.to_ms),
            expires_at_ms=message.optional("expires_at", self._times.to_ms),
            authors=message.side("authors", to_labels),
            tags=message.side("tags", to_labels),
            image_url=message.side("image_url", to_text),
            is_live=message.optional("is_live", to_flag),
            news_value=message.optional("news_value", to_share),
        )
        if (article.published_at_ms or 0) >= LATEST_PUBLICATION_MS:
            raise Rejected(f"{message.names['published_at']} is too far in the future", article.published_at_ms)
        return _within_size(article)


def _within_size(article: Article) -> Article:
    if len(_encode(article)) > MAX_ARTICLE_BYTES:
        raise TooLarge(f"the article is larger than {MAX_ARTICLE_BYTES} bytes as JSON")
    return article
