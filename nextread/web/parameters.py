"""The parameters of the URLs. The OpenAPI document is made from these same types."""

from typing import Annotated, Any, TypeVar

import msgspec
from aiohttp import web
from msgspec import Meta

from messages.parsing.values import MAX_ID_LENGTH, Rejected, to_id
from messages.queries import MAX_LIMIT, ListQuery
from ranking.state.clock import HOUR_MS
from ranking.state.histories import MOST_READS

MAX_EXCLUDED = 500
MAX_CATEGORIES = 50
_REPEATED = ("category", "exclude")
_CACHE_BUSTER = "_"

_Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]


class _Parameters(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A mistyped filter is refused, or it would quietly let everything through."""


class Filters(_Parameters):
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 10
    publisher_id: _Id | None = None
    portal_id: Annotated[_Id | None, Meta(description="Else that of the reader, or of the article.")] = None
    category: Annotated[list[_Id], Meta(max_length=MAX_CATEGORIES, description="Only these.")] = []
    paywalled: Annotated[bool | None, Meta(description="Only paywalled articles, or only free ones.")] = None
    max_age_hours: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    exclude: Annotated[list[_Id], Meta(max_length=MAX_EXCLUDED, description="Article ids.")] = []

    def query(self, **fields: Any) -> ListQuery:
        return ListQuery(
            limit=self.limit,
            publisher_id=self.publisher_id,
            portal_id=self.portal_id,
            categories=self.category,
            paywalled=self.paywalled,
            max_age_ms=None if self.max_age_hours is None else round(self.max_age_hours * HOUR_MS),
            excluded=self.exclude,
            **fields,
        )


class PageFilters(Filters):
    article_id: Annotated[_Id | None, Meta(description="The article being viewed.")] = None


class ReaderFilters(PageFilters):
    preview: Annotated[bool, Meta(description="Log no impression.")] = False


class HistoryParameters(_Parameters):
    limit: Annotated[int, Meta(ge=1, le=MOST_READS)] = 100


_Kind = TypeVar("_Kind", bound=_Parameters)


def parameters_of(request: web.Request, kind: type[_Kind]) -> _Kind:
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
