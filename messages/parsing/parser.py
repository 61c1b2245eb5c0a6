"""Messages of the public topics: bytes or decoded fields to validated events, and back."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

import msgspec
import orjson

from messages.dead_letters import dead_letter
from messages.events import (
    Action,
    Article,
    Condition,
    Conversion,
    Event,
    Forget,
    Impression,
    Merge,
    Pageview,
    Rule,
    RuleRemoval,
    Withdrawal,
)
from messages.parsing.columns import (
    ARTICLE_FIELDS,
    CONVERSION_FIELDS,
    IMPRESSION_FIELDS,
    PAGEVIEW_FIELDS,
    Columns,
    InputSettings,
)
from messages.parsing.fields import Fields, own_names, remembering
from messages.parsing.times import SECONDS_BY_MISTAKE, TimeReader
from messages.parsing.values import (
    MAX_ENGAGED_S,
    Id,
    Rejected,
    to_amount,
    to_flag,
    to_fraction,
    to_id,
    to_ids,
    to_label,
    to_labels,
    to_names,
    to_number,
    to_seconds,
    to_share,
    to_text,
)
from messages.rules import check_rule

__all__ = ["InputSettings", "Parser", "Rejected", "dead_letter", "to_json"]

MAX_MESSAGE_BYTES = 4 * 1024 * 1024
MAX_ARTICLE_BYTES = 900_000  # leaves room for a key, headers and an envelope in Kafka's default 1 MB
MAX_AHEAD_MS = 5 * 60_000
LATEST_PUBLICATION_MS = 4_102_444_800_000  # 2100


class TooLarge(Rejected):
    pass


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
_encode = msgspec.json.Encoder().encode
_astuple = msgspec.structs.astuple


def to_json(event: Event) -> bytes:
    tagged = _encode(event)
    # The tag is always the first field, and a class name has no comma.
    return b"{" + tagged[tagged.index(b",") + 1 :]


def decode_object(raw: bytes | str | None) -> dict[str, Any]:
    if not raw:
        raise Rejected("the message has no value")
    if len(raw) > MAX_MESSAGE_BYTES:
        raise Rejected(f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
    try:
        fields = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        raise Rejected("invalid JSON or UTF-8", error.msg) from None
    if not isinstance(fields, dict):
        raise Rejected("the message is not a JSON object")
    return fields


def check_pageview_time(timestamp_ms: int, column: str, wall_ms: int) -> None:
    if timestamp_ms < 0:
        raise Rejected(f"{column} is before 1970", timestamp_ms)
    if timestamp_ms > wall_ms + MAX_AHEAD_MS:
        raise Rejected(f"{column} is more than five minutes in the future", timestamp_ms)


class Parser:
    """Every method returns an event or raises `Rejected`, whatever it is given."""

    def __init__(self, settings: InputSettings | None = None) -> None:
        """Without settings it reads what nextread has written itself, whose names and units are right already."""
        self._is_own, settings = settings is None, settings or InputSettings()
        self._times = TimeReader(settings, trusts_units=self._is_own)
        self._article_id_column = settings.article_columns.get("article_id", "article_id")
        self._match_pageview = remembering(Columns(PAGEVIEW_FIELDS, settings.pageview_columns))
        self._match_article = remembering(Columns(ARTICLE_FIELDS, settings.article_columns))
        self._match_impression = remembering(Columns(IMPRESSION_FIELDS, settings.impression_columns))
        self._match_conversion = remembering(Columns(CONVERSION_FIELDS, settings.conversion_columns))
        # A mapping that gives one of our own names another meaning rules out the short way.
        usual = _PlainPageview.__struct_fields__
        self._names_are_usual = self._match_pageview(usual) == dict(zip(PAGEVIEW_FIELDS, usual, strict=True))

    def pageview(self, raw: bytes | None, wall_ms: int, default_ms: int | None = None) -> Pageview | None:
        """None is a view of a page that is no article, such as the front page. `default_ms` stands in for its time."""
        if raw and self._names_are_usual:
            try:
                plain = _decode_plain(raw)
                if plain.timestamp_ms <= wall_ms + MAX_AHEAD_MS:
                    return Pageview(*_astuple(plain))
            except msgspec.DecodeError, UnicodeDecodeError:
                pass  # the long way accepts more, and names the cause
        return self.pageview_from(decode_object(raw), wall_ms, default_ms)

    def pageview_from(self, fields: Mapping[str, Any], wall_ms: int, default_ms: int | None = None) -> Pageview | None:
        message = Fields(fields, self._match_pageview)
        article_id = message.optional("article_id", to_id)
        if article_id is None and "article_id" in message.names:
            return None
        user_id = message.required("user_id", to_id)
        timestamp_ms = self._time_of(message, wall_ms, default_ms)
        if article_id is None:
            return None
        return Pageview(
            user_id,
            article_id,
            timestamp_ms,
            publisher_id=message.optional("publisher_id", to_id),
            portal_id=message.optional("portal_id", to_id),
            fraction_read=message.optional("fraction_read", to_fraction),
            engaged_s=message.optional("engaged_s", to_seconds),
            recommendation_id=message.optional("recommendation_id", to_id),
            device=message.side("device", to_label),
            referrer=message.side("referrer", to_label),
            region=message.side("region", to_label),
            is_subscriber=message.side("is_subscriber", to_flag),
        )

    def impression(self, raw: bytes | None, wall_ms: int, default_ms: int | None = None) -> Impression:
        return self.impression_from(decode_object(raw), wall_ms, default_ms)

    def impression_from(self, fields: Mapping[str, Any], wall_ms: int, default_ms: int | None = None) -> Impression:
        message = Fields(fields, self._match_impression)
        return Impression(
            message.required("recommendation_id", to_id),
            message.required("user_id", to_id),
            self._time_of(message, wall_ms, default_ms),
            group=message.optional("group", to_id),
            portal_id=message.optional("portal_id", to_id),
            placement=message.optional("placement", to_id),
            article_ids=message.optional("article_ids", to_ids) or (),
        )

    def conversion(self, raw: bytes | None, wall_ms: int) -> Conversion:
        return self.conversion_from(decode_object(raw), wall_ms)

    def conversion_from(self, fields: Mapping[str, Any], wall_ms: int) -> Conversion:
        message = Fields(fields, self._match_conversion)
        return Conversion(
            message.required("user_id", to_id),
            self._time_of(message, wall_ms, None),
            article_id=message.optional("article_id", to_id),
            recommendation_id=message.optional("recommendation_id", to_id),
            value=message.optional("value", to_amount),
        )

    def _time_of(self, message: Fields, wall_ms: int, default_ms: int | None) -> int:
        column = message.names.get("timestamp", "timestamp_ms")
        own_ms = message.optional("timestamp", lambda value, name: self._times.to_ms(value, name, wall_ms))
        if (timestamp_ms := default_ms if own_ms is None else own_ms) is None:
            raise Rejected(f"{column} is missing")
        check_pageview_time(timestamp_ms, column, wall_ms)
        return timestamp_ms

    def page(self, raw: bytes | None) -> list[str]:
        """The ids of the articles to rank."""
        fields = decode_object(raw)
        if not isinstance(fields.get("article_ids"), list):
            raise Rejected("article_ids is missing, or not a list")
        if unknown := sorted(fields.keys() - {"article_ids"}):
            raise Rejected("the body has only article_ids, and the rest are parameters of the URL", unknown[0])
        return list(to_ids(fields["article_ids"], "article_ids") or ())

    def merge_from(self, fields: Mapping[str, Any]) -> Merge:
        message = Fields(fields, own_names)
        user_id, from_id = message.required("user_id", to_id), message.required("from", to_id)
        if user_id == from_id:
            raise Rejected("from is the reader's own id")
        return Merge(user_id, from_id, message.optional("request_id", to_id))

    def deletion(self, raw: bytes | None) -> Forget:
        message = Fields(decode_object(raw), own_names)
        return Forget(message.required("user_id", to_id), message.optional("request_id", to_id))

    def rule(self, key: bytes | None, raw: bytes | None) -> Rule | RuleRemoval:
        rule_id = to_id(key, "the key")
        if rule_id is None:
            raise Rejected("a rule needs its id as the key")
        return RuleRemoval(rule_id) if raw is None else self.rule_from(rule_id, decode_object(raw))

    def rule_from(self, rule_id: str, fields: Mapping[str, Any]) -> Rule:
        message = Fields(fields, own_names)
        # A mistyped portal or end would make the rule hold everywhere, or for ever.
        if unknown := sorted(fields.keys() - set(Rule.__struct_fields__)):
            raise Rejected("a rule has no such field", unknown[0])
        if message.optional("rule_id", to_id) not in (None, rule_id):
            raise Rejected("rule_id is not the id that the rule is sent under")
        if (action := fields.get("action")) not in get_args(Action):
            raise Rejected(f"action is none of {', '.join(get_args(Action))}", action)
        position = message.optional("position", to_number)
        if position is not None and not position.is_integer():
            raise Rejected("position is not a whole number", position)
        rule = Rule(
            rule_id,
            fields["action"],
            article_id=message.optional("article_id", to_id),
            category=message.optional("category", to_id),
            publisher_id=message.optional("publisher_id", to_id),
            portal_id=message.optional("portal_id", to_id),
            starts_at_ms=message.optional("starts_at_ms", self._times.to_ms),
            ends_at_ms=message.optional("ends_at_ms", self._times.to_ms),
            position=None if position is None else int(position),
            factor=message.optional("factor", to_number),
            tag=message.optional("tag", to_id),
            author=message.optional("author", to_id),
            placement=message.optional("placement", to_id),
            when_reading=message.optional("when_reading", _to_condition),
        )
        check_rule(rule)
        return rule

    def article(self, key: bytes | None, raw: bytes | None) -> Article | Withdrawal:
        if raw is not None:
            return self.article_record(raw)
        article_id = self.article_id_in(key)
        if article_id is None:
            raise Rejected("a withdrawal needs the article id as its key")
        return Withdrawal(article_id)

    def article_id_in(self, key: bytes | None) -> str | None:
        """A key is the id itself, or the id as a JSON key converter writes it: a string, or a field of an object."""
        if self._is_own or not (key and key.startswith((b'"', b"{"))):
            return to_id(key, "the key")
        try:
            value = orjson.loads(key)
        except orjson.JSONDecodeError:
            return to_id(key, "the key")
        if isinstance(value, dict):
            return Fields(value, self._match_article).optional("article_id", to_id)
        return to_id(value, "the key")

    def article_record(self, raw: bytes) -> Article:
        return self.article_from(decode_object(raw))

    def patched(self, article: Article, changes: Mapping[str, Any]) -> Article:
        """Only the named fields change, and a null empties one."""
        names = Fields(changes, self._match_article).names
        # A mistyped field would look like a correction that was made.
        if unknown := sorted(changes.keys() - names.values()):
            raise Rejected("an article has no such field", unknown[0])
        id_column = self._article_id_column
        named = self.article_from(changes if "article_id" in names else {**changes, id_column: article.article_id})
        if named.article_id != article.article_id:
            raise Rejected(f"{names['article_id']} is not the id in the path")
        fields = [field for field in Article.__struct_fields__ if field.removesuffix("_ms") in names]
        return _within_size(msgspec.structs.replace(article, **{field: getattr(named, field) for field in fields}))

    def article_from(self, fields: Mapping[str, Any]) -> Article:
        message = Fields(fields, self._match_article)
        article = Article(
            message.required("article_id", to_id),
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


def _to_condition(value: object, column: str) -> Condition | None:
    if value is None:
        return None
    if not isinstance(value, dict) or value.keys() - set(Condition.__struct_fields__):
        raise Rejected(f"{column} is not an object with one of {', '.join(Condition.__struct_fields__)}", value)
    return Condition(**{name: to_id(own, name) for name, own in value.items()})


def _within_size(article: Article) -> Article:
    if len(_encode(article)) > MAX_ARTICLE_BYTES:
        raise TooLarge(f"the article is larger than {MAX_ARTICLE_BYTES} bytes as JSON")
    return article
