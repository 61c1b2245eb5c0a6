"""The OpenAPI document, made from the routes, their docstrings and the types that they check."""

import re
import tomllib
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NamedTuple, get_args

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from messages import replies
from messages.events import Article, Conversion, Impression, Pageview, Rule
from messages.recommendations import Recommendation
from nextread.web.access import level_needed
from nextread.web.bodies import MAX_BATCH, MAX_BODY_BYTES
from nextread.web.keys import Level
from nextread.web.parameters import (
    Filters,
    HistoryParameters,
    PageFilters,
    RankFilters,
    ReaderFilters,
    SearchParameters,
)
from nextread.web.routes import articles, events, lists, readers, rules, sessions


class _Types(NamedTuple):
    reply: Any = dict
    statuses: tuple[int, ...] = (200,)
    parameters: Any = None
    body: Any = None


_Rules = msgspec.defstruct("Rules", [("rules", list[Rule])])
_ArticleChanges = msgspec.defstruct(
    "ArticleChanges", [(field.name, field.type, None) for field in msgspec.structs.fields(Article)[1:]]
)
_Articles = msgspec.defstruct("Articles", [("items", list[Article])])
_Page = msgspec.defstruct("Page", [("article_ids", list[str])])
_OtherId = msgspec.defstruct("OtherId", [("from_id", str)], rename={"from_id": "from"})
_WRITE = _Types(replies.Accepted, (202,))
_TYPES: dict[Handler, _Types] = {
    events.post_pageviews: _WRITE._replace(body=Pageview | list[Pageview]),
    articles.post_articles: _WRITE._replace(body=Article | list[Article]),
    events.post_impressions: _WRITE._replace(body=Impression | list[Impression]),
    events.post_conversions: _WRITE._replace(body=Conversion | list[Conversion]),
    articles.search_articles: _Types(_Articles, parameters=SearchParameters),
    articles.get_article: _Types(Article),
    articles.patch_article: _Types(Article, body=_ArticleChanges),
    articles.delete_article: _WRITE,
    lists.get_recommendations: _Types(Recommendation, parameters=ReaderFilters),
    lists.rank_articles: _Types(Recommendation, parameters=RankFilters, body=_Page),
    lists.get_anonymous_recommendations: _Types(Recommendation, parameters=PageFilters),
    lists.get_trending: _Types(Recommendation, parameters=Filters),
    lists.get_similar: _Types(replies.Similar, parameters=Filters),
    readers.get_recent_readers: _Types(replies.RecentReaders),
    readers.get_history: _Types(replies.History, parameters=HistoryParameters),
    readers.export_reader: _Types(replies.ReaderExport),
    readers.merge_readers: _Types(replies.Merged, (200, 202), body=_OtherId),
    readers.delete_reader: _Types(replies.Deleted, (200, 202)),
    rules.get_rules: _Types(_Rules),
    rules.put_rule: _WRITE._replace(body=Rule),
    rules.delete_rule: _WRITE,
    sessions.get_rights: _Types(replies.Rights),
}
_EXPLAINED = tomllib.loads((files(__package__) / "explanations.toml").read_text(encoding="utf-8"))
_ONLY_IN_THE_JOURNAL = ("_kind", "received_ms", "sent_as")
_MAY_BE_LEFT_OUT = {"Rule": "rule_id", "Pageview": "timestamp_ms", "Impression": "timestamp_ms"}


def openapi(routes: Iterable[web.AbstractRoute]) -> dict[str, Any]:
    """Of the routes whose handlers have a docstring."""
    components: dict[str, Any] = {}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        if route.resource and route.method != "HEAD" and route.handler.__doc__:
            path = route.resource.canonical
            paths.setdefault(path, {})[route.method.lower()] = _operation(path, route.handler, components)
    for kind, schema in components.items():
        fields = {name: field for name, field in schema["properties"].items() if name not in _ONLY_IN_THE_JOURNAL}
        required = [name for name in schema["required"] if name in fields and name != _MAY_BE_LEFT_OUT.get(kind)]
        schema.update(properties=fields, required=required)
    limits = f"A body holds one message or a list of up to {MAX_BATCH}, in up to {MAX_BODY_BYTES} bytes."
    about = f"{_EXPLAINED['introduction']}\n\n{limits}"
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextread", "version": version("nextread"), "description": about},
        "tags": [{"name": level.name.lower()} for level in (Level.WRITE, Level.READ, Level.EDITOR, Level.ADMIN)],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(path: str, handler: Handler, components: dict[str, Any]) -> dict[str, Any]:
    def content(kind: Any, **more: object) -> dict[str, Any]:
        [schema], named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(named)
        return {"content": {"application/json": {"schema": schema, **more}}}

    types, level = _TYPES.get(handler, _Types()), level_needed(handler)
    parameters = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "string"},
            "example": _EXPLAINED["paths"][name],
        }
        for name in re.findall(r"{(\w+)}", path)
    ]
    if types.parameters:
        fields = msgspec.json.schema(types.parameters)["$defs"][types.parameters.__name__]["properties"]
        parameters += [_query_parameter(name, schema) for name, schema in fields.items()]
    responses = {str(status): {"description": "Success", **content(types.reply)} for status in types.statuses}
    operation: dict[str, Any] = {
        "operationId": handler.__name__,
        "summary": handler.__doc__,
        "tags": [level.name.lower()],
        "security": [] if level == Level.ANYONE else [{"key": []}],
        "parameters": parameters,
        "responses": responses | {"default": {"description": "Failure", **content(replies.Failure)}},
    }
    if types.body:
        example = _EXPLAINED["bodies"][handler.__name__]
        operation["requestBody"] = {"required": True, "description": _field_table(types.body)} | content(
            types.body, example=example
        )
    return operation


def _field_table(body: Any) -> str:
    """In Markdown. Swagger UI would show a field's own description only after three clicks."""
    kind, meanings = (get_args(body) or [body])[0], _EXPLAINED["fields"]
    rows = ["| field | meaning |", "|---|---|"]
    for field in msgspec.structs.fields(kind):
        if (name := field.encode_name) not in _ONLY_IN_THE_JOURNAL:
            mark = " (required)" if field.required and name != _MAY_BE_LEFT_OUT.get(kind.__name__) else ""
            rows.append(f"| `{name}`{mark} | {meanings.get(f'{kind.__name__}.{name}') or meanings[name]} |")
    return "\n".join(rows)


def _query_parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    """A URL has no null, so it is left out. So is an empty list, which Swagger UI would fill with a made-up item."""
    plain = {key: value for key, value in schema.items() if key != "anyOf" and value not in (None, [])}
    plain |= schema.get("anyOf", [{}])[0]
    return {"name": name, "in": "query", "description": plain.pop("description", ""), "schema": plain}
