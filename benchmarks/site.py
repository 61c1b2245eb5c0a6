"""The widget's endpoints beside the keyed ones, and what an archive and a feed cost."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from random import Random

import feedparser
import msgspec
import psutil
import uvloop

from benchmarks.bench import Bench
from benchmarks.http_client import exchanges_a_second
from benchmarks.product import Product, warm_product
from benchmarks.report import Row
from benchmarks.timing import in_turns
from benchmarks.workload import Present, articles_in
from messages.events import Article
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from nextread.web.settings import SiteSettings
from nextread.web.widget.gate import Gate
from nextread.web.widget.messages import Reader
from streams.feeds.documents import read_feed
from streams.kafka.accepted import AcceptedReader
from streams.kafka.article_index import ArticleIndex
from tests.news_server import rss

_ORIGIN = "http://localhost"
_SITE = {"NEXTREAD_SITE__ORIGINS": f'["{_ORIGIN}"]', "NEXTREAD_SITE__REQUESTS_PER_MINUTE": str(10**9)}
_READERS = 20_000


def measure(bench: Bench) -> Iterator[Row]:
    for size in bench.sizes.articles:
        yield from _archive(bench, size)
    yield _feed(bench)
    if not any(article.url for article in bench.workload.articles):
        yield Row("the widget's requests a second", [], note="the log has no URLs")
        return
    with warm_product(bench, present=Present(bench.workload), env=_SITE) as product:
        yield from _endpoints(bench, product)


def _ms(job: Callable[[], object], repeats: int) -> list[float]:
    def once() -> float:
        began_s = time.perf_counter()
        job()
        return 1000 * (time.perf_counter() - began_s)

    return [once() for _ in range(repeats)]


def _archive(bench: Bench, size: int) -> Iterator[Row]:
    titles, index = cycle(article.title for article in bench.workload.articles), ArticleIndex()
    urls = (f"https://news.example/section/a-headline-as-the-last-part-of-the-path-{n}" for n in range(size))

    def fill() -> None:
        for n, url in enumerate(urls):
            index.put(Article(f"archived-{n}", next(titles), url=url, published_at_ms=n), n)

    before = psutil.Process().memory_info().rss
    [load_ms] = _ms(fill, 1)
    grown_mib = (psutil.Process().memory_info().rss - before) / 2**20
    yield Row(f"seconds to index {size:,} articles", [load_ms / 1000], note=f"{grown_mib:.0f} MiB")
    yield Row(f"ms to search the titles of {size:,}", _ms(lambda: index.search("in the", 20), bench.repeats))


def _feed(bench: Bench) -> Row:
    articles, date = bench.workload.articles[-500:], "Mon, 04 Mar 2024 10:00:00 GMT"
    items = (
        {"guid": a.article_id, "title": a.title or "", "description": f"<p>{a.teaser}</p>", "pubDate": date}
        for a in articles
    )
    document, times = rss(*items).encode(), TimeReader(InputSettings())
    jobs = lambda: read_feed(document, times), lambda: feedparser.parse(document)
    return Row(f"ms to read {len(articles)} entries, against feedparser", *(_ms(job, bench.repeats) for job in jobs))


def _endpoints(bench: Bench, product: Product) -> Iterator[Row]:
    gate, chance = Gate(SiteSettings(), AcceptedReader(product.kafka).secret()), Random(0)
    recent = [article for article in articles_in(bench.workload.warm_up) if article.url][-200:]
    visits = [(f"r{n}", chance.choice(recent)) for n in range(_READERS)]
    encode = msgspec.json.encode
    bodies = [encode({"token": gate.sign(Reader(name)), "url": article.url}) for name, article in visits]
    views = [encode({"user_id": name, "article_id": article.article_id}) for name, article in visits]
    paths = [f"/v1/users/{name}/recommendations?limit=5&article_id={article.article_id}" for name, article in visits]
    requests = {
        "lists": ([("POST", "/public/lists", body) for body in bodies], [("GET", path) for path in paths]),
        "pageviews": (
            [("POST", "/public/pageviews", b) for b in bodies],
            [("POST", "/v1/pageviews", v) for v in views],
        ),
    }
    for kind, (public, keyed) in requests.items():
        askers = _asker(public, f"Origin: {_ORIGIN}\r\n"), _asker(keyed, "")
        for connections in (1, 64):
            loads = (partial(_rate, product.url(), ask, connections, bench.sizes.run_s) for ask in askers)
            note = f"{connections} at once"
            yield Row(f"the widget's {kind} a second, against keyed ones", *in_turns(bench.repeats, *loads), note=note)


def _rate(url: str, ask: Callable, connections: int, duration_s: float) -> float:
    return uvloop.run(exchanges_a_second(url, ask, connections, duration_s))


def _asker(requests: list[tuple], headers: str) -> Callable:
    following = cycle(requests)
    return lambda connection: connection.request(*next(following), headers=headers)
