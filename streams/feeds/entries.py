"""What the formats have in common."""

from typing import Any
from urllib.parse import urljoin, urlsplit

from messages.urls import if_short

Entry = dict[str, Any]  # the fields of an article message


class BadFeed(Exception):
    """The message goes on from the feed's name, as in "is not a feed"."""


def web_address(link: str | None, base: str) -> str | None:
    """None for a link that is no page or picture on the web, such as one to `javascript:`."""
    try:
        url = urljoin(base, link.strip()) if link and link.strip() else ""
        return if_short(url) if urlsplit(url).scheme in ("", "http", "https") else None
    except ValueError:
        return None
