"""Twins are one article under several ids: they have the same URL, or the same title and teaser.

A list holds one of them at most, and none for a reader who has read one.
"""

import re

from messages.events import Article, stable_key
from ranking.arrays import Records, Rows, kernel
from ranking.rules.same_story import letters_of

_SHORTEST_LONE_TITLE = 32  # bytes; a shorter one, such as "Weather", may head a new article every day
# Not a site's own address, "#" or "n/a", which stand in where an article has no URL.
_PAGE = re.compile(r"(https?:)?//[^/?#]+[/?].+|/[^/].*", re.IGNORECASE)


def twin_keys(article: Article) -> tuple[int, int]:
    """Of its URL and of its text. 0 where there is too little to tell."""
    url = (article.url or "").strip().rstrip("/")
    title, teaser = letters_of(article.title or ""), letters_of(article.teaser or article.body or "")
    has_text = bool(title and teaser) or len(title + teaser) >= _SHORTEST_LONE_TITLE
    return stable_key(url) if _PAGE.fullmatch(url) else 0, stable_key((title + teaser).decode()) * has_text


@kernel
def has_twin_among(facts: Records, article: int, listed: Rows, count: int) -> bool:
    own, found = facts[article], False
    for k in range(count):
        other = facts[listed[k]]
        found |= 0 != own.url_group == other.url_group or 0 != own.text_group == other.text_group
    return found
