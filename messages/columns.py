"""Which of a site's columns, or JSON fields, holds which of ours."""

import codecs
import re
from collections.abc import Iterable, Mapping
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from messages.errors import UserError

# Each field, and the other names that it is found under without a mapping.
PAGEVIEW_FIELDS: dict[str, tuple[str, ...]] = {
    "user_id": (),
    "article_id": ("article_drive_id",),
    "timestamp": ("timestamp_ms", "page_view_start_local"),
    "publisher_id": (),
    "portal_id": (),
    "fraction_read": ("fraction_article_read",),
    "engaged_s": ("time_engaged_in_s",),
    "recommendation_id": (),
}
ARTICLE_FIELDS: dict[str, tuple[str, ...]] = {
    "article_id": ("article_drive_id",),
    "title": ("article_header",),
    "teaser": ("article_teaser",),
    "body": ("article_full_text",),
    "url": (),
    "category": ("topic",),
    "publisher_id": (),
    "portal_id": (),
    "is_paywalled": ("is_plus_article",),
    "published_at": ("published_at_ms", "published_at_local"),
    "expires_at": ("expires_at_ms",),
    "modified_at": ("modified_at_ms", "modified_at_local"),
}


class InputSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """For log files and a site's own topics alike. The mappings go from our field to the site's name for it."""

    pageview_columns: dict[str, str] = {}
    article_columns: dict[str, str] = {}
    timezone: str = "UTC"
    date_order: Literal["day-first", "month-first"] | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        Columns(PAGEVIEW_FIELDS, self.pageview_columns)
        Columns(ARTICLE_FIELDS, self.article_columns)
        find_zone(self.timezone)
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise UserError(f"unknown encoding {self.encoding!r}: use a name such as utf-16 or cp1252") from None


def find_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UserError(f"unknown time zone {name!r}: use a name such as Europe/Berlin") from None


def loose(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name."""
    return re.sub(r"[\W_]+", "", name).casefold()


class Columns:
    def __init__(self, fields: Mapping[str, tuple[str, ...]], mapping: Mapping[str, str]) -> None:
        self.mapping = {name if name in fields else name.removesuffix("_ms"): to for name, to in mapping.items()}
        for name in self.mapping:
            if name not in fields:
                raise UserError(f"cannot map a column to {name!r}: the fields are {', '.join(fields)}")
        taken = {loose(name) for name in self.mapping.values()}
        self._spellings = {
            field: ([loose(self.mapping[field])] if field in self.mapping else [])
            + [loose(name) for name in (field, *others) if loose(name) not in taken]
            for field, others in fields.items()
        }

    def match(self, names: Iterable[str]) -> dict[str, str]:
        """Our field -> its name among `names`, for the fields that are there. A mapped name wins over the usual."""
        present: dict[str, str] = {}
        for name in names:
            present.setdefault(loose(name), name)
        matches = {}
        for field, spellings in self._spellings.items():
            if found := [present[spelling] for spelling in spellings if spelling in present]:
                matches[field] = found[0]
        return matches
