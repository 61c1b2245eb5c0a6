"""Which of a site's columns, or JSON fields, holds which of ours."""

import codecs
import re
from collections.abc import Collection, Mapping
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from messages.errors import UserError

# Each field, and the names that it is found under without a mapping. The first that is present wins.
PAGEVIEW_FIELDS: dict[str, tuple[str, ...]] = {
    "user_id": ("user_id",),
    "article_id": ("article_id", "article_drive_id"),
    "timestamp": ("timestamp_ms", "timestamp", "page_view_start_local"),
    "publisher_id": ("publisher_id",),
    "portal_id": ("portal_id",),
    "fraction_read": ("fraction_read", "fraction_article_read"),
    "engaged_s": ("engaged_s", "time_engaged_in_s"),
    "recommendation_id": ("recommendation_id",),
    "device": ("device",),
    "referrer": ("referrer",),
    "region": ("region",),
    "is_subscriber": ("is_subscriber",),
}
ARTICLE_FIELDS: dict[str, tuple[str, ...]] = {
    "article_id": ("article_id", "article_drive_id"),
    "title": ("title", "article_header"),
    "teaser": ("teaser", "article_teaser"),
    "body": ("body", "article_full_text"),
    "url": ("url",),
    "category": ("category", "topic"),
    "publisher_id": ("publisher_id",),
    "portal_id": ("portal_id",),
    "is_paywalled": ("is_paywalled", "is_plus_article"),
    "published_at": ("published_at_ms", "published_at", "published_at_local"),
    "expires_at": ("expires_at_ms", "expires_at"),
    "authors": ("authors", "author"),
    "tags": ("tags",),
    "image_url": ("image_url",),
    "is_live": ("is_live",),
    "news_value": ("news_value",),
    "modified_at": ("modified_at_ms", "modified_at", "modified_at_local"),
}
IMPRESSION_FIELDS: dict[str, tuple[str, ...]] = {
    **{field: PAGEVIEW_FIELDS[field] for field in ("recommendation_id", "user_id", "timestamp", "portal_id")},
    **{field: (field,) for field in ("group", "placement", "article_ids")},
}
CONVERSION_FIELDS: dict[str, tuple[str, ...]] = {
    **{field: PAGEVIEW_FIELDS[field] for field in ("user_id", "timestamp", "article_id", "recommendation_id")},
    "value": ("value",),
}


class InputSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For log files and a site's own topics alike. The mappings go from our field to the site's name for it."""

    pageview_columns: dict[str, str] = {}
    article_columns: dict[str, str] = {}
    impression_columns: dict[str, str] = {}
    conversion_columns: dict[str, str] = {}
    timezone: str = "UTC"
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        Columns(PAGEVIEW_FIELDS, self.pageview_columns)
        Columns(ARTICLE_FIELDS, self.article_columns)
        Columns(IMPRESSION_FIELDS, self.impression_columns)
        Columns(CONVERSION_FIELDS, self.conversion_columns)
        find_zone(self.timezone)
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UserError(f"unknown encoding {self.encoding!r}: use a name such as utf-16 or cp1252") from None


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise UserError(f"unknown time zone {name!r}: use a name such as Europe/Berlin") from None


def loose(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name. NULs stay, as they are the mark of a wrong encoding."""
    return re.sub(r"[^\w\0]|_", "", name).casefold()


class Columns:
    """A field that is mapped to the empty name is left out."""

    def __init__(self, fields: Mapping[str, tuple[str, ...]], mapping: Mapping[str, str]) -> None:
        mapping = {field if field in fields else field.removesuffix("_ms"): name for field, name in mapping.items()}
        for field in mapping:
            if field not in fields:
                raise UserError(f"cannot map a column to {field!r}: the fields are {', '.join(fields)}")
        self.mapping = {field: name for field, name in mapping.items() if name}
        taken = {loose(name) for name in self.mapping.values()}
        self._spellings = {
            field: ([mapping[field]] if field in mapping else []) + [name for name in usual if loose(name) not in taken]
            for field, usual in fields.items()
            if mapping.get(field) != ""
        }

    def match(self, names: Collection[str]) -> dict[str, str]:
        """Our field -> its name among `names`, for the fields that are there. A mapped name wins over the usual."""
        present = {loose(name): name for name in names}
        matches = {}
        for field, spellings in self._spellings.items():
            for spelling in spellings:
                if name := spelling if spelling in names else present.get(loose(spelling)):
                    matches[field] = name
                    break
        return matches
