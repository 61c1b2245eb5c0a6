import asyncio
import gzip
import time

import pytest

from streams.feeds.documents import MAX_FEED_BYTES
from streams.feeds.entries import BadFeed
from streams.feeds.fetching import feed_session, fetch
from tests.news_server import NewsServer


@pytest.fixture
def server():
    with NewsServer() as server:
        yield server


def get(server, conditions=None, timeout_s=30):
    async def run():
        async with feed_session(timeout_s) as session:
            return await fetch(session, f"{server.origin}/feed?key=secret", conditions or {})

    return asyncio.run(run())


def test_the_next_request_is_conditional_and_loopback_takes_no_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    given = {
        "ETag": '"1"',
        "Last-Modified": "Mon, 04 Mar 2024 10:00:00 GMT",
        "Content-Type": "text/xml; charset=koi8-r",
    }
    server.pages["/feed"] = lambda request: request.answer(200, gzip.compress(b"<rss/>"), given)
    fetched = get(server)
    assert (fetched.body, fetched.charset) == (b"<rss/>", "koi8-r")
    assert fetched.url == f"{server.origin}/feed"
    assert fetched.conditions == {"If-None-Match": '"1"', "If-Modified-Since": given["Last-Modified"]}
    server.pages["/feed"] = lambda request: request.answer(304 if request.headers["If-None-Match"] == '"1"' else 500)
    assert get(server, fetched.conditions) is None


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_reading_stops_at_the_limit_however_it_is_packed(server, headers):
    packed = gzip.compress(bytes(4 * MAX_FEED_BYTES), 1)
    server.pages["/feed"] = lambda request: request.answer(200, packed, headers)
    assert MAX_FEED_BYTES < len(get(server).body) <= MAX_FEED_BYTES + 2**16


def trickle(request):
    request.answer(200, b"<rss>", {"Content-Length": 10_000})
    for _ in range(100):
        time.sleep(0.1)
        request.wfile.write(b" ")


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (None, "status 404"),
        (trickle, "does not answer within 1 s"),
        (lambda request: request.answer(302, headers={"Location": "/feed"}), "redirects more than 5 times"),
        (lambda request: request.answer(200, b"<rss>", {"Content-Length": 99}), "broken reply"),
    ],
)
def test_a_failure_is_named_without_the_address(server, page, complaint):
    server.pages["/feed"] = page
    with pytest.raises(BadFeed, match=complaint) as failure:
        get(server, timeout_s=1 if page is trickle else 30)
    assert "secret" not in str(failure.value)
