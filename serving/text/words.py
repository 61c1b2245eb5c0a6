"""An article's text as the models read it."""

import unicodedata

import regex
from selectolax.lexbor import LexborHTMLParser

# Room for markup around the text that is wanted. It bounds the work on a long body.
_RAW_CHARS_PER_WORD = 60
_RAW_CHARS_PER_CHAR = 10
_LEADING_MARKUP_CHARS = 4000

_INVISIBLE_TAGS = ["script", "style"]
_PARTS_WORDS = ":not(html, b, i, u, em, strong, span, sub, sup, wbr, mark)"
# As in "x<y": it is never closed, and begins no comment or attribute that the cut may have ended.
_LESS_THAN = regex.compile(r"<(?!!--|[A-Za-z]++\s++[\w-]++=)(?=[^<>]*+(?:<|\Z))")
_UNSEEN = regex.compile(r"[\u00ad\u200b\u2060\ufeff]")

_SPACELESS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_TOKEN = regex.compile(
    rf"(?V1)([{_LETTER}&&[{_SPACELESS}]]+)|[{_LETTER}--[{_SPACELESS}]--\p{{M}}][{_LETTER}--[{_SPACELESS}]]*"
)


def plain_text(text: str | None, max_chars: int) -> str:
    """Without markup, and with single spaces."""
    visible = _visible(text or "", _LEADING_MARKUP_CHARS + max_chars * _RAW_CHARS_PER_CHAR)
    return " ".join(visible.split())[:max_chars].rstrip()


def words(text: str | None, limit: int) -> list[str]:
    """The first `limit` tokens. Scripts without spaces give overlapping pairs of characters.

    A model's vocabulary is made of these tokens, so a change here needs a new model version.
    """
    visible = _visible(text or "", _LEADING_MARKUP_CHARS + limit * _RAW_CHARS_PER_WORD)
    tokens: list[str] = []
    for match in _TOKEN.finditer(unicodedata.normalize("NFKC", visible).casefold()):
        if len(tokens) >= limit:
            break
        if run := match[1]:
            tokens += [run[start : start + 2] for start in range(min(max(len(run) - 1, 1), limit))]
        else:
            tokens.append(match[0])
    return tokens[:limit]


def _visible(text: str, raw_chars: int) -> str:
    start = _LESS_THAN.sub("&lt;", text[:raw_chars])
    if "<" in start or "&" in start:
        page = LexborHTMLParser(start)
        page.strip_tags(_INVISIBLE_TAGS)
        for element in page.css(_PARTS_WORDS):
            element.insert_before(" ")
            element.insert_after(" ")
        start = page.root.text() if page.root else ""
    return str(_UNSEEN.sub("", start))
