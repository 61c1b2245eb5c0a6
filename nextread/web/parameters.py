"""The parameters of the URLs. The OpenAPI document is made from these same types."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from aiohttp import web
from msgspec import Meta

from messages.events import stable_key
from messages.paging import keys_in
from messages.parsing.values import Id, Rejected, to_id
from messages.placements import MAX_LIMIT, Placement, find_placement
from messages.queries import ListQuery
from messages.urls import MAX_URL_LENGTH
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.clock import HOUR_MS
from ranking.state.histories import MOST_READS

MAX_EXCLUDED = 500
MAX_CATEGORIES = 50
_REPEATED = ("category", "exclude")
_CACHE_BUSTER = "_"


class _Parameters(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A mistyped filter is refused, or it would quietly let everything through."""


class Place(_Parameters):
    placement: Annotated[Id | None, Meta(description="Its settings are `[placements.NAME]`.")] = None
    publisher_id: Id | None = None
    portal_id: Annotated[Id | None, Meta(description="Else that of the reader, or of the article.")] = None
    category: Annotated[list[Id], Meta(max_length=MAX_CATEGORIES, description="Only these.")] = []
    paywalled: Annotated[bool | None, Meta(description="Only paywalled articles, or only free ones.")] = None
    max_age_hours: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    exclude: Annotated[list[Id], Meta(max_length=MAX_EXCLUDED, description="Article ids.")] = []
    is_subscriber: Annotated[bool | None, Meta(description="Else as the reader's pageviews have said.")] = None

    def query(self, placements: Mapping[str, Placement], **fields: Any) -> ListQuery:
        placement = find_placement(placements, self.placement) if self.placement else None
        max_age_hours = self.max_age_hours or (placement.max_age_hours if placement else None)
        return ListQuery(
            limit=placement.limit if placement else LIST_LENGTH,
            placement=self.placement,
            settings=placement.list_settings() if placement else None,
            publisher_id=self.publisher_id,
            portal_id=self.portal_id,
            categories=self.category,
            paywalled=self.paywalled,
            max_age_ms=None if max_age_hours is None else round(max_age_hours * HOUR_MS),
            excluded=[*map(stable_key, self.exclude)],
            is_subscriber=self.is_subscriber,
            **fields,
        )


class Filters(Place):
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="Else the placement's, or 10.")] | None = None
    page: Annotated[str | None, Meta(description="The `next_page` of the list before.")] = None

    def query(self, placements: Mapping[str, Placement], **fields: Any) -> ListQuery:
        query = super().query(placements, **fields)
        query.limit = self.limit or query.limit
        if self.page:
            query.excluded = list(dict.fromkeys([*keys_in(self.page), *query.excluded]))
        return query


_Viewed = Annotated[Id | None, Meta(description="The article being viewed.")]
_Preview = Annotated[bool, Meta(description="Log no impression.")]


class PageFilters(Filters):
    article_id: _Viewed = None


class ReaderFilters(PageFilters):
    preview: _Preview = False


class RankFilters(Place):
    article_id: _Viewed = None
    preview: _Preview = False


class HistoryParameters(_Parameters):
    limit: Annotated[int, Meta(ge=1, le=MOST_READS)] = 100


class SearchParameters(_Parameters):
    q: Annotated[str, Meta(max_length=MAX_URL_LENGTH, description="Else the latest articles.")] = ""
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 20


def parameters_of[Kind: _Parameters](request: web.Request, kind: type[Kind]) -> Kind:
    query = request.query
    given = {name: query.getall(name) if name in _REPEATED else query[name] for name in set(query) - {_CACHE_BUSTER}}
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        problem = problem.replace("Object contains unknown field", "there is no parameter").replace("`", "")[:200]
        raise Rejected(f"{name.rstrip('`')}: {problem.lower()}" if name else problem) from None
    except UnicodeError:
        raise Rejected("the parameters are not UTF-8") from None


def id_in_path(request: web.Request) -> str:
    [(name, value)] = request.match_info.items()
    return to_id(value, name) or ""
