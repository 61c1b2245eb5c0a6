"""The entries of a news sitemap."""

from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, fromstring

from messages.parsing.times import TimeReader
from messages.parsing.values import Rejected
from streams.feeds.entries import BadFeed, Entry, web_address


def sitemap_entries(document: bytes, base: str, times: TimeReader) -> list[Entry]:
    try:
        root = fromstring(document)
    except ParseError as error:
        raise BadFeed(f"is not well-formed XML: {error}") from None
    if (child := _text(root, "sitemap", "loc")) is not None:
        raise BadFeed(f"is an index of sitemaps: name the news sitemaps in it, such as {child[:200]}")
    pages = root.findall("{*}url")
    if pages and root.find("{*}url/{*}news") is None:
        raise BadFeed("is a sitemap without news entries, so it has no titles: name the news sitemap or a feed")
    return [_entry(page, base, times) for page in pages if page.find("{*}news") is not None]


def _entry(page: Element, base: str, times: TimeReader) -> Entry:
    published_ms = None
    with suppress(Rejected):
        published_ms = times.to_ms(_text(page, "news", "publication_date") or _text(page, "lastmod"), "date")
    return {
        "title": _text(page, "news", "title"),
        "url": web_address(_text(page, "loc"), base),
        "image_url": web_address(_text(page, "image", "loc"), base),
        "tags": (_text(page, "news", "keywords") or "").split(","),
        "is_paywalled": _text(page, "news", "access") == "Subscription" or None,
        "published_at_ms": published_ms,
    }


def _text(parent: Element, *path: str) -> str | None:
    """In any namespace, as sites spell those in many ways."""
    return " ".join(parent.findtext("/".join(f"{{*}}{name}" for name in path), "").split()) or None
