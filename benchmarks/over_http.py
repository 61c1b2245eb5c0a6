"""A pageview in and a fresh list out over HTTP, against Gorse."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

import orjson
import uvloop

from benchmarks.bench import Bench
from benchmarks.gorse import Gorse
from benchmarks.http_client import Connection, connect, exchanges_a_second, segment
from benchmarks.product import warm_product
from benchmarks.report import Row
from benchmarks.workload import Input, Present, pageviews_in
from messages.events import Article, Pageview
from messages.parsing.parser import to_json
from ranking.evaluation.questions import OpenQuestions

_TARGETS = {1: "1×", 8: "2.5×"}
_CATCHING_UP = 10  # times during the questions


class _Nextread(NamedTuple):
    url: str
    present: Present

    async def add_article(self, connection: Connection, article: Article) -> None:
        await connection.request("POST", "/v1/articles", to_json(self.present.moved(article)))

    async def pair(self, connection: Connection, view: Pageview) -> list[str]:
        await connection.request("POST", "/v1/pageviews", to_json(self.present.moved(view)))
        answer = await connection.request("GET", f"/v1/users/{segment(view.user_id)}/recommendations")
        return [item["article_id"] for item in orjson.loads(answer)["items"]]

    async def catch_up(self, _: Connection) -> None:
        """It needs no pause for that."""


class _Outcome(NamedTuple):
    rates: dict[int, list[float]]  # by the number of connections
    hits: list[bool]
    empty_lists: int = 0

    def best(self) -> list[float]:
        return max(self.rates.values(), key=median, default=[])

    def recall(self) -> list[float]:
        return [sum(self.hits) / len(self.hits)] if self.hits else []


def measure(bench: Bench) -> Iterator[Row]:
    present = Present(bench.workload)
    with warm_product(bench, trains=True, present=present) as product:
        ours = uvloop.run(_drive(bench, _Nextread(product.url(), present)))
    theirs = _Outcome({}, [])
    if bench.gorse:
        gorse = Gorse(bench.gorse, bench.workload)
        uvloop.run(gorse.warm())
        theirs = uvloop.run(_drive(bench, gorse))
    for number, rates in ours.rates.items():
        name = f"pairs a second on {number} connections, against Gorse"
        yield Row(name, rates, theirs.rates.get(number, ()), _TARGETS.get(number, ""), "trainer on")
    yield Row("the same at each system's best", ours.best(), theirs.best(), "5×")
    note = (
        f"{len(ours.hits):,} questions; Gorse's offline tasks ran {_CATCHING_UP} times meanwhile; "
        f"{ours.empty_lists} and {theirs.empty_lists} of {bench.sizes.recall_pageviews:,} lists were empty"
    )
    yield Row("Recall@10 over HTTP, against Gorse", ours.recall(), theirs.recall(), note=note)


async def _drive(bench: Bench, system: _Nextread | Gorse) -> _Outcome:
    events, sizes = bench.workload.after_warm_up(), bench.sizes

    async def exchange(connection: Connection) -> tuple[Pageview, list[str]]:
        return await _next_pair(system, connection, events)

    read = {(view.user_id, view.article_id) for view in pageviews_in(bench.workload.warm_up)}
    questions, hits, empty_lists = OpenQuestions[list[str]](), [], 0
    async with connect(system.url) as connection:
        for number in range(1, sizes.recall_pageviews + 1):
            view, listed = await exchange(connection)
            earlier = questions.advance(view, (view.user_id, view.article_id) not in read, listed)
            read.add((view.user_id, view.article_id))
            empty_lists += not listed
            if earlier is not None:
                hits.append(view.article_id in earlier)
            if number % (sizes.recall_pageviews // _CATCHING_UP) == 0:
                await system.catch_up(connection)
    await exchanges_a_second(system.url, exchange, 8, sizes.untimed_s)
    rates = {
        number: [await exchanges_a_second(system.url, exchange, number, sizes.run_s) for _ in range(bench.repeats)]
        for number in sizes.connections
    }
    return _Outcome(rates, hits, empty_lists)


async def _next_pair(
    system: _Nextread | Gorse, connection: Connection, events: Iterator[Input]
) -> tuple[Pageview, list[str]]:
    while isinstance(event := next(events), Article):
        await system.add_article(connection, event)
    return event, await system.pair(connection, event)
