"""A pageview in and a fresh list out over HTTP, against Gorse. They take turns, as a machine's speed drifts."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import median
from typing import NamedTuple

import orjson
import uvloop

from benchmarks.bench import Bench
from benchmarks.gorse import Gorse
from benchmarks.http_client import Connection, connect, exchanges_a_second, segment
from benchmarks.product import trainer_stopped, warm_product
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


class _Contestant:
    def __init__(self, bench: Bench, system: _Nextread | Gorse) -> None:
        self.rates: defaultdict[int, list[float]] = defaultdict(list)  # by the number of connections
        self.hits: list[bool] = []
        self.empty_lists = 0
        self._bench, self._system, self._events = bench, system, bench.workload.after_warm_up()

    async def answer_questions(self) -> None:
        pageviews, questions = self._bench.sizes.recall_pageviews, OpenQuestions[list[str]]()
        read = {(view.user_id, view.article_id) for view in pageviews_in(self._bench.workload.warm_up)}
        async with connect(self._system.url) as connection:
            for number in range(1, pageviews + 1):
                view, listed = await self._exchange(connection)
                earlier = questions.advance(view, (view.user_id, view.article_id) not in read, listed)
                read.add((view.user_id, view.article_id))
                self.empty_lists += not listed
                if earlier is not None:
                    self.hits.append(view.article_id in earlier)
                if number % (pageviews // _CATCHING_UP) == 0:
                    await self._system.catch_up(connection)

    async def take_turn(self) -> None:
        sizes, load = self._bench.sizes, partial(exchanges_a_second, self._system.url, self._exchange)
        await load(8, sizes.untimed_s / (2 if self.rates else 1))
        for number in sizes.connections:
            self.rates[number].append(await load(number, sizes.run_s))

    def best(self) -> list[float]:
        return max(self.rates.values(), key=median, default=[])

    def recall(self) -> list[float]:
        return [sum(self.hits) / len(self.hits)] if self.hits else []

    async def _exchange(self, connection: Connection) -> tuple[Pageview, list[str]]:
        return await _next_pair(self._system, connection, self._events)


def measure(bench: Bench) -> Iterator[Row]:
    theirs = _Contestant(bench, gorse := Gorse(bench.gorse or "", bench.workload))
    if bench.gorse:
        uvloop.run(gorse.warm())
        uvloop.run(theirs.answer_questions())
    present = Present(bench.workload)
    with warm_product(bench, trains=True, present=present) as product:
        ours = _Contestant(bench, _Nextread(product.url(), present))
        uvloop.run(ours.answer_questions())
        for _ in range(bench.repeats):
            uvloop.run(ours.take_turn())
            if bench.gorse:
                product.settle()
                with trainer_stopped(product):
                    uvloop.run(theirs.take_turn())
    for number, rates in ours.rates.items():
        name = f"pairs a second on {number} connections, against Gorse"
        yield Row(name, rates, theirs.rates.get(number, ()), _TARGETS.get(number, ""), "trainer on")
    yield Row("the same at each system's best", ours.best(), theirs.best(), "5×")
    note = (
        f"{len(ours.hits):,} questions; Gorse's offline tasks ran {_CATCHING_UP} times meanwhile; "
        f"{ours.empty_lists} and {theirs.empty_lists} of {bench.sizes.recall_pageviews:,} lists were empty"
    )
    yield Row("Recall@10 over HTTP, against Gorse", ours.recall(), theirs.recall(), note=note)


async def _next_pair(
    system: _Nextread | Gorse, connection: Connection, events: Iterator[Input]
) -> tuple[Pageview, list[str]]:
    while isinstance(event := next(events), Article):
        await system.add_article(connection, event)
    return event, await system.pair(connection, event)
