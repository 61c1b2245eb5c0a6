"""Which of a site's columns, or JSON fields, holds which of ours."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from messages.errors import UserError
from messages.parsing.paths import Steps, steps_of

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
    "url": ("url", "page_url"),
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


class Place(NamedTuple):
    name: str  # the column's, or the whole path
    column: str
    steps: Steps = ()  # from there on


type Match = dict[str, list[Place]]  # by our field. Of several places, the first that has a value counts


def names_in(match: Match) -> dict[str, str]:
    """What the site calls each field, for messages and for the unit that a name carries."""
    return {field: places[0].name for field, places in match.items()}


def is_position(name: str) -> bool:
    """The columns of a file without a header are `#1`, `#2` and so on."""
    return name.startswith("#") and name[1:].isdecimal()


def loose(name: str) -> str:
    """`User ID`, `userId` and `user_id` are one name. NULs stay, as they are the mark of a wrong encoding."""
    return _loose(name[:256])


@lru_cache(4096)
def _loose(name: str) -> str:
    return name if is_position(name) else re.sub(r"[^\w\0]|_", "", name).casefold()


class Columns:
    """A mapping gives a field a name, a path, or several with `|` between them. The empty name leaves it out."""

    def __init__(
        self, fields: Mapping[str, tuple[str, ...]], mapping: Mapping[str, str], preset: Mapping[str, str] = {}
    ) -> None:
        mapping = {field if field in fields else field.removesuffix("_ms"): name for field, name in mapping.items()}
        for field in mapping:
            if field not in fields:
                raise UserError(f"cannot map a column to {field!r}: the fields are {', '.join(fields)}")
        self.mapping = {field: name for field, name in mapping.items() if name}
        taken = {loose(name) for names in self.mapping.values() for name in names.split("|")}
        self._spellings: dict[str, list[list[tuple[str, Steps]]]] = {}
        for field, usual in fields.items():
            spellings = [mapping.get(field), preset.get(field), *(name for name in usual if loose(name) not in taken)]
            if mapping.get(field) != "":
                self._spellings[field] = [
                    [(name, steps_of(name)) for name in names.split("|")] for names in filter(None, spellings)
                ]

    def match(self, names: Collection[str]) -> Match:
        """For the fields that are there. The mapping wins over the preset, and that over the usual names."""
        present = {loose(name): name for name in names if loose(name)} | {name: name for name in names}
        match = {}
        for field, spellings in self._spellings.items():
            for choices in spellings:
                if places := [place for name, steps in choices if (place := _place_of(name, steps, present))]:
                    match[field] = places
                    break
        return match


def _place_of(name: str, steps: Steps, present: dict[str, str]) -> Place | None:
    """A path also finds the column that it was flattened into, such as `page_url` for `page.url`."""
    if name not in present and len(steps) > 1 and (root := present.get(steps[0]) or present.get(loose(steps[0]))):
        return Place(name, root, steps[1:])
    column = present.get(name) or present.get(loose(name))
    return Place(column, column) if column else None
