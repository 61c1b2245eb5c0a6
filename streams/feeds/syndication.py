"""The entries of RSS and Atom, as feedparser gives them."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from messages.parsing.times import EARLIEST_MS, TimeReader
from messages.parsing.values import Rejected
from serving.text.words import plain_text
from streams.feeds.entries import Entry, web_address

_TITLE_CHARS, _TEASER_CHARS, _BODY_CHARS = 500, 1000, 20_000
_MARKUP_SEARCHED = 20_000
_PICTURE = re.compile(r"\.(jpe?g|png|gif|webp|avif|svg)($|\?)", re.IGNORECASE)


def syndicated(parsed: Any, base: str, times: TimeReader) -> list[Entry]:
    base = base or web_address(parsed.feed.get("link"), "") or ""
    return [_entry(item, base, times) for item in parsed.entries]


def _entry(item: Any, base: str, times: TimeReader) -> Entry:
    url, content = web_address(_link(item), base), next(iter(item.get("content", ())), None)
    summary = item.get("summary_detail") or content
    tags = [tag.get("label") or tag.get("term") for tag in item.get("tags", ())]
    return {
        "article_id": item.get("id"),
        "title": _text(item.get("title_detail"), _TITLE_CHARS),
        "teaser": _text(summary, _TEASER_CHARS),
        "body": _text(content, _BODY_CHARS),
        "url": url,
        "image_url": next(filter(None, (web_address(link, url or base) for link in _pictures(item))), None),
        "authors": [author.get("name") for author in item.get("authors", ())],
        "tags": tags,
        "published_at_ms": _published_ms(item, times),
    }


def _link(item: Any) -> str | None:
    """feedparser takes an id for the link where there is none, even an id that is no address."""
    link: str = item.get("feedburner_origlink") or item.get("link") or ""
    return None if link == item.get("id") and not link.startswith(("http", "/")) else link


def _text(detail: Any, most_chars: int) -> str | None:
    if not detail or not isinstance(text := detail.get("value"), str):
        return None
    is_markup = "html" in detail.get("type", "")
    return (
        plain_text(text, most_chars) if is_markup else " ".join(text[: 10 * most_chars].split())[:most_chars]
    ) or None


def _pictures(item: Any) -> Iterator[str | None]:
    """The best first: those that the feed names, then any in the text."""
    yield from (thumbnail.get("url") for thumbnail in item.get("media_thumbnail", ()))
    for media in (*item.get("media_content", ()), *item.get("enclosures", ())):
        link, kind = media.get("url") or media.get("href") or "", media.get("medium") or media.get("type") or ""
        if kind.startswith("image") or (not kind and _PICTURE.search(link)):
            yield link
    if isinstance(image := item.get("image"), dict):
        yield image.get("href")
    for markup in (item.get("summary"), *(content.get("value") for content in item.get("content", ()))):
        if isinstance(markup, str) and "<img" in markup:
            pictures = LexborHTMLParser(markup[:_MARKUP_SEARCHED]).css('img:not([width="1"], [height="1"], .wp-smiley)')
            yield from (picture.attributes.get("src") for picture in pictures)


def _published_ms(item: Any, times: TimeReader) -> int | None:
    """Our own reader goes first, as feedparser takes a time without a zone for UTC."""
    for name in (name for name in ("published", "created", "updated") if dict.get(item, name)):
        with suppress(Rejected):
            return times.to_ms(item[name], name)
        if (parsed := item.get(f"{name}_parsed")) and (ms := calendar.timegm(parsed) * 1000) >= EARLIEST_MS:
            return int(ms)
    return None
