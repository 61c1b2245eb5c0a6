"""Web addresses: when two are the same page, and which are on this machine."""

import re
import unicodedata
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

MAX_URL_LENGTH = 2048
ADDRESS_STARTS = ("https://", "http://", "/")
_CAMPAIGN = re.compile(
    r"(utm|at|ns|mc|wt|pk|mtm|itm|gad|hsa)[_.].*|(fb|g|d|ms|y|tt|tw)clid|[gw]braid|_ga|_gl|_hsenc|_hsmi|gclsrc"
    r"|xtor|ocid|cmp|cmpid|icid|ito|igshid|mkt_tok|srsltid|smid",
    re.IGNORECASE,
)
_BEGINS_WITH_HOST = re.compile(r"[\w-]+(\.[\w-]+)+/")


class Page(NamedTuple):
    """An address without its scheme, `www.`, fragment, campaign parameters and trailing slash."""

    host: str  # empty for an address that is only a path
    path: str
    query: str


def is_address(article_id: str) -> bool:
    return article_id.startswith(ADDRESS_STARTS)


def page_at(url: str | None) -> Page | None:
    """None for what cannot be an article's address, such as a site's own."""
    url = (url or "").strip()
    try:
        parts = urlsplit(f"//{url}" if _BEGINS_WITH_HOST.match(url) else url)
        host = _host_in(parts.netloc)
    except ValueError:
        return None
    query = parts.query and _in_order(parts.query)
    path = unicodedata.normalize("NFC", unquote(parts.path, errors="backslashreplace")).rstrip("/")
    is_web_address = parts.scheme in ("", "http", "https") and bool(host or parts.path.startswith("/"))
    return Page(host, path, query) if is_web_address and (path or query) else None


def if_short(url: str | None) -> str | None:
    return url if url and len(url) <= MAX_URL_LENGTH else None


def without_campaigns(url: str) -> str:
    """The rest stays as it is written."""
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if not _CAMPAIGN.fullmatch(pair.partition("=")[0])]
    return parts._replace(query="&".join(kept)).geturl()


@lru_cache(256)  # an archive has few
def _host_in(netloc: str) -> str:
    parts = urlsplit(f"//{netloc}")
    port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    return (parts.hostname or "").encode("idna").decode().removeprefix("www.") + port


def _in_order(query: str) -> str:
    pairs = parse_qsl(query, keep_blank_values=True, errors="backslashreplace")
    return urlencode(sorted(pair for pair in pairs if not _CAMPAIGN.fullmatch(pair[0])))


@lru_cache(64)  # it is asked for every request
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
