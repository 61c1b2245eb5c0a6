"""From the bytes of a feed or a news sitemap to the fields of its articles."""

import io
import re
from collections import Counter
from typing import Any, NamedTuple
from xml.sax import SAXParseException

import feedparser
import webencodings
import xxhash
from feedparser.encodings import RE_XML_PI_ENCODING, convert_to_utf8

from messages.parsing.times import TimeReader
from messages.parsing.values import MAX_ID_LENGTH
from messages.urls import without_campaigns
from streams.feeds.entries import BadFeed, Entry
from streams.feeds.sitemaps import sitemap_entries
from streams.feeds.syndication import syndicated

MAX_FEED_BYTES = 16 * 2**20
MAX_ENTRIES = 20_000
_ROOT_WITHIN_BYTES = 16_384  # feedparser takes quadratic time over what stands before the root
_ROOT = re.compile(rb"<!--.*?(?:-->|\Z)|<(?:\w+:)?(\w+)", re.DOTALL)
_ENTRY = re.compile(rb"<(?:\w{1,20}:)?(?:item|entry|news)[\s/>]")
_ENTITY = re.compile(rb"""<!ENTITY\s+[^\s%]+\s+(?:"([^"]*)"|'([^']*)')""")
_END_OF_ENTRY = re.compile(rb"</(?:\w{1,20}:)?(?:item|entry)\s*>")
_END = re.compile(rb"</(?:\w{1,20}:)?(?:rss|rdf|feed)\s*>", re.IGNORECASE)


class Document(NamedTuple):
    entries: list[Entry]
    flaw: str | None = None  # why some may be missing or incomplete


def read_feed(raw: bytes, times: TimeReader, base: str = "", charset: str | None = None) -> Document:
    """`base` and `charset` are the address and the encoding that a server gave it. Raises `BadFeed`."""
    if len(raw) > MAX_FEED_BYTES:
        raise BadFeed(f"is larger than {MAX_FEED_BYTES // 2**20} MiB")
    if not (raw := raw.lstrip(b" \t\r\n")):
        raise BadFeed("is empty")
    document = _as_utf8(raw, charset)
    _check_size(document)
    root = next((match[1].lower() for match in _ROOT.finditer(document, 0, _ROOT_WITHIN_BYTES) if match[1]), b"")
    if root in (b"urlset", b"sitemapindex"):
        return Document(_completed(sitemap_entries(document, base, times)))
    if root not in (b"rss", b"rdf", b"feed", b"entry"):
        raise BadFeed("is a web page, not a feed" if root == b"html" else "is not RSS, Atom or a news sitemap")
    try:
        # A stream, since it takes bytes for a file's name. The markup is only stripped, so it need not be made safe.
        parsed = feedparser.parse(io.BytesIO(document), sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # of many kinds, on odd markup
        raise BadFeed(f"cannot be parsed: {error!r:.200}") from error
    return _salvaged(_completed(syndicated(parsed, base, times)), parsed.get("bozo_exception"), document)


def _as_utf8(raw: bytes, charset: str | None) -> bytes:
    """Encodings are taken as browsers take them: what calls itself Shift_JIS, for one, is Windows' larger set."""
    declared = match[1].decode("latin-1").lower() if (match := RE_XML_PI_ENCODING.match(raw)) else ""
    known = webencodings.lookup(name := charset or declared)
    name = known.codec_info.name if known and not known.name.startswith("utf-") else name
    outcome: dict[str, Any] = {}
    document: bytes = convert_to_utf8({"content-type": f"application/xml; charset={name}"}, raw, outcome)
    # feedparser would go on with a guess, which garbles every title unless it is right.
    if outcome.get("bozo") and not outcome["encoding"].startswith(("utf-", "gb18030", declared or "utf-")):
        raise BadFeed("is not in the encoding that it declares, which is UTF-8 if it names none")
    return document


def _check_size(document: bytes) -> None:
    if len(_ENTRY.findall(document)) > MAX_ENTRIES:
        raise BadFeed(f"has more than {MAX_ENTRIES:,} entries")
    values = [double or single for double, single in _ENTITY.findall(document)]
    is_nested = any(re.search(rb"&(?!#|amp;)", value) for value in values)
    if is_nested or max(map(len, values), default=0) * document.count(b"&") > MAX_FEED_BYTES:
        raise BadFeed("defines XML entities that would expand beyond the limit of its size")


def _salvaged(entries: list[Entry], error: Exception | None, document: bytes) -> Document:
    """feedparser reads on past a fault, such as a bare `&`. Half an entry, though, must not replace the whole one."""
    if not isinstance(error, SAXParseException):
        return Document(entries)
    if _END.search(document):
        return Document(entries, f"is not well-formed XML: {error.getMessage()} in line {error.getLineNumber()}")
    if not (whole := entries[: len(_END_OF_ENTRY.findall(document))]):
        raise BadFeed("is cut short")
    return Document(whole, f"is cut short after entry {len(whole)}")


def _completed(entries: list[Entry]) -> list[Entry]:
    """An entry's id is its own, else its URL, else made of its text. One that stands for several pages is no id."""
    for entry in entries:  # or the site's analytics would credit the widget's clicks to the feed
        entry["url"] = entry["url"] and without_campaigns(entry["url"])
    pages = Counter(own for own, _ in {(entry.get("article_id"), entry["url"]) for entry in entries})
    for entry in entries:
        own = entry.get("article_id") if pages[entry.get("article_id")] == 1 else None
        name = own or entry["url"] or ""
        if not 0 < len(name) <= MAX_ID_LENGTH:
            name = xxhash.xxh3_128_hexdigest((name or f"{entry['title']}\0{entry.get('teaser')}").encode())
        tags, authors = _labels(entry["tags"]), _labels(entry.get("authors", []))
        entry |= {"article_id": name, "tags": tags, "category": next(iter(tags), None), "authors": authors}
    return entries


def _labels(texts: list[str | None]) -> list[str]:
    """With single spaces, so that a rule for a tag or an author matches."""
    return list(filter(None, (" ".join((text or "").split())[:MAX_ID_LENGTH] for text in texts)))
