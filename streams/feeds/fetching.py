"""Gets a feed from its server, unless it is unchanged."""

import gzip
import io
import zlib
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from messages.urls import is_loopback
from streams.feeds.documents import MAX_FEED_BYTES
from streams.feeds.entries import BadFeed

TIMEOUT_S = 30
_MOST_REDIRECTS = 5
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_HEADERS = {
    "User-Agent": f"nextread/{version('nextread')}",
    "Accept": "application/rss+xml, application/atom+xml, application/xml, text/xml, */*;q=0.5",
}


class Fetched(NamedTuple):
    body: bytes  # a byte over the limit if there is more
    url: str  # after redirects, and without a password or a key that a relative link would inherit
    charset: str | None
    conditions: dict[str, str]  # the headers that ask for it only if it has changed


def feed_session(timeout_s: float = TIMEOUT_S) -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(timeout_s)
    return aiohttp.ClientSession(headers=_HEADERS, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())


async def fetch(session: aiohttp.ClientSession, url: str, conditions: dict[str, str]) -> Fetched | None:
    """None if it is unchanged. No error quotes the address, which may hold a key."""
    try:
        async with session.get(url, headers=conditions, max_redirects=_MOST_REDIRECTS, proxy=_proxy_for(url)) as reply:
            if reply.status == 304:
                return None
            if reply.status != 200:
                raise BadFeed(f"answers with the status {reply.status}")
            body = bytearray()
            while len(body) <= MAX_FEED_BYTES and (chunk := await reply.content.read(2**16)):
                body += chunk
            asked = {ask: reply.headers[given] for given, ask in _VALIDATORS.items() if given in reply.headers}
            base = str(reply.url.with_user(None).with_query(None))
            return Fetched(_unpacked(bytes(body)), base, reply.charset, asked)
    except TimeoutError:
        raise BadFeed(f"does not answer within {session.timeout.total:g} s") from None
    except aiohttp.TooManyRedirects:
        raise BadFeed(f"redirects more than {_MOST_REDIRECTS} times") from None
    except aiohttp.ClientConnectorError as error:
        raise BadFeed(f"cannot be reached: {error}") from None
    except (aiohttp.ClientError, ValueError, OSError, EOFError, zlib.error) as error:
        raise BadFeed(f"gives a broken reply ({type(error).__name__})") from None


def _proxy_for(url: str) -> str | None:
    parts = urlsplit(url)
    host = parts.hostname or ""
    return None if is_loopback(host) or proxy_bypass(host) else getproxies().get(parts.scheme)


def _unpacked(body: bytes) -> bytes:
    """Sitemaps are often served as `.xml.gz` files."""
    is_packed = body.startswith(b"\x1f\x8b") and len(body) <= MAX_FEED_BYTES
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_FEED_BYTES + 1) if is_packed else body
