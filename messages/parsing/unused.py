"""The fields that arrive and are not read, and what they may be."""

from collections.abc import Iterable
from itertools import filterfalse, islice

import msgspec

from messages.parsing.columns import Match, is_position, loose
from messages.parsing.trackers import TRACKERS

_MOST_NAMES = 200
_LONGEST_NAME = 100
# Names that would be wrong too often to be taken without a mapping. The likeliest come first.
_OF_READERS = {
    "user_id": "userid visitorid readerid clientid visitor reader user uid anonymousid cookieid customerid deviceid",
    "timestamp": "eventtimestamp eventtime time ts datetime sentat viewedat seenat createdat receivedat date",
    "portal_id": "portal siteid site",
}
_SYNONYMS = {
    "pageview": {
        **_OF_READERS,
        "article_id": "articleid contentid itemid storyid postid newsid article item story",
        "url": "url pagelocation href link uri location pagepath path page",
        "fraction_read": "scrolldepth scrollpercentage percentscrolled readingdepth",
        "engaged_s": "engagedtime engagedseconds engagementtime readtime timeonpage dwelltime duration",
        "device": "devicecategory devicetype",
        "referrer": "referrer referer pagereferrer",
    },
    "article": {
        "article_id": "id guid uuid contentid itemid storyid postid newsid",
        "title": "title headline heading name",
        "teaser": "description summary subtitle excerpt abstract standfirst lead",
        "body": "body content articlebody text fulltext",
        "url": "url link permalink canonicalurl weburl href",
        "category": "category categories section sectionname articlesection rubric",
        "portal_id": _OF_READERS["portal_id"],
        "is_paywalled": "paywalled paywall premium ispremium",
        "published_at": "pubdate published datepublished publishedtime publishdate publicationdate createdat date",
        "authors": "authors byline creator",
        "tags": "tags keywords",
        "image_url": "image thumbnail thumbnailurl",
    },
    "impression": {**_OF_READERS, "recommendation_id": "listid impressionid", "article_ids": "items articles"},
    "conversion": {**_OF_READERS, "value": "amount revenue price"},
}


class UnusedFields(msgspec.Struct):
    names: list[str] = []
    suggested_columns: dict[str, str] = {}  # as in a mapping
    suggested_tracker: str | None = None

    def __or__(self, other: UnusedFields) -> UnusedFields:
        return UnusedFields(
            list(dict.fromkeys(self.names + other.names))[:_MOST_NAMES],
            other.suggested_columns | self.suggested_columns,
            self.suggested_tracker or other.suggested_tracker,
        )


def unused_fields(kind: str, paths: Iterable[str], match: Match) -> UnusedFields:
    """`paths` are all that a row of that kind has."""
    used = {place.name for places in match.values() for place in places}
    read = tuple(f"{name}." for name in used)
    unused = (path[:_LONGEST_NAME] for path in paths if path and not f"{path}.".startswith(read))
    names = list(islice(unused, _MOST_NAMES))
    if used and not any(map(is_position, used)):  # then a tracker's header has named all that matter
        names = list(filterfalse(is_position, names))
    endings = {loose(name.rpartition(".")[2]): name for name in names} | {loose(name): name for name in names}
    suggested = {}
    for field, synonyms in _SYNONYMS[kind].items():
        if field not in match and (found := next(filter(None, map(endings.get, synonyms.split())), None)):
            suggested[field] = found
    if kind != "pageview":
        return UnusedFields(names, suggested)
    if "article_id" in match or "article_id" in suggested:
        suggested.pop("url", None)
    tracker = next((name for name, own in TRACKERS.items() if endings.keys() & set(map(loose, own.marks))), None)
    return UnusedFields(names, {} if tracker else suggested, tracker)
