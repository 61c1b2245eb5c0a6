"""Each HTTP endpoint under load, on a small and a large request where it has a size."""

import secrets
from collections.abc import Callable, Iterator
from itertools import chain, count, cycle

import msgspec
import uvloop
from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.http_client import Connection, exchanges_a_second, segment
from benchmarks.product import Product
from benchmarks.report import Row
from benchmarks.workload import Input, articles_in, pageviews_in, take
from messages.events import Conversion, Impression
from messages.parsing.parser import to_json

_CONNECTIONS = 8
_SIZES = 1, 100
_Request = Callable[[], tuple[str, str] | tuple[str, str, bytes] | tuple[str, str, bytes, bool]]


def measure(bench: Bench, product: Product, later: Iterator[Input]) -> Iterator[Row]:
    for name, request in _requests(bench, later):

        async def exchange(connection: Connection, request: _Request = request) -> None:
            await connection.request(*request())

        load = product.url(), exchange, _CONNECTIONS, bench.sizes.run_s / 12
        rates = [uvloop.run(exchanges_a_second(*load)) for _ in range(bench.repeats)]
        yield Row(f"requests a second: {name}", rates, note=f"{_CONNECTIONS} connections")
        if not name.startswith("GET"):
            product.settle()


def _requests(bench: Bench, later: Iterator[Input]) -> Iterator[tuple[str, _Request]]:
    """Reads first, so that no write changes what they find."""
    known = {article.article_id: article for article in articles_in(bench.workload.warm_up)}
    views = [view for view in pageviews_in(bench.workload.warm_up) if view.article_id in known][-2000:]
    articles = [*known.values()][-200:]
    recent, records, archive = cycle(views), cycle(articles), cycle(known.values())
    readers = chain({view.user_id for view in views}, map(str, count()))  # an id can be merged only once

    def to(method: str, path: str) -> tuple[str, _Request]:
        def request() -> tuple[str, str]:
            view = next(recent)
            return method, path.format(user=segment(view.user_id), article=segment(view.article_id))

        return f"{method} {path}", request

    def posting(path: str, size: int, message: Callable[[], bytes]) -> tuple[str, _Request]:
        return f"POST {path}, {size} a request", lambda: (
            "POST",
            path,
            b"[%b]" % b",".join(message() for _ in range(size)),
        )

    def impression() -> bytes:
        view = next(recent)
        return to_json(Impression(secrets.token_hex(16), view.user_id, view.timestamp_ms))

    def conversion() -> bytes:
        return to_json(Conversion(secrets.token_hex(8), next(recent).timestamp_ms))

    def merge() -> tuple[str, str, bytes]:
        return "POST", f"/v1/users/{secrets.token_hex(8)}/merge", msgspec.json.encode({"from": next(readers)})

    def boost() -> bytes:
        return msgspec.json.encode({"action": "boost", "article_id": next(records).article_id, "factor": 2})

    def correction() -> tuple[str, str, bytes]:
        path = f"/v1/articles/{segment(next(records).article_id)}"
        return "PATCH", path, msgspec.json.encode({"url": f"/{secrets.token_hex(4)}"})

    lists = "/v1/users/{user}/recommendations", "/v1/recommendations", "/v1/trending", "/v1/articles/{article}/similar"
    for path in (*lists, "/v1/users/{user}/history"):
        yield from (to("GET", f"{path}?limit={limit}") for limit in (10, 100))
    unshared = "/v1/articles/{}/similar".format
    yield f"GET {unshared('{article}')}, each for another", lambda: ("GET", unshared(segment(next(archive).article_id)))
    pages = "/", "/desk", "/docs", "/openapi.json", "/v1/placements", "/v1/users"
    yield from (to("GET", path) for path in ("/healthz", "/readyz", "/metrics", "/v1/stats", "/v1/experiments", *pages))
    yield from (to("GET", path) for path in ("/v1/articles/{article}", "/v1/articles?q=en", "/v1/users/{user}/export"))
    yield "PATCH /v1/articles/{id}", correction
    for size in _SIZES:
        rules = cycle(f"/v1/rules/{number}" for number in range(size))
        yield f"PUT /v1/rules/{{id}}, of {size}", lambda rules=rules: ("PUT", next(rules), boost())
        yield f"GET /v1/rules, of {size}", lambda: ("GET", "/v1/rules")
    yield "DELETE /v1/rules/{id}", lambda: ("DELETE", next(rules))
    for size in _SIZES:
        yield posting("/v1/pageviews", size, lambda: to_json(take(later, 1)[-1]))
        yield posting(
            "/v1/articles", size, lambda: to_json(replace(record := next(records), url=f"/{record.article_id}"))
        )
        yield posting("/v1/impressions", size, impression)
        yield posting("/v1/conversions", size, conversion)
    yield "POST /v1/users/{user}/merge", merge
    yield to("DELETE", "/v1/users/{user}")
    withdrawals = (f"/v1/articles/{segment(article.article_id)}" for article in archive)
    yield "DELETE /v1/articles/{id}", lambda: ("DELETE", next(withdrawals), b"", True)
