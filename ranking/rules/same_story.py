"""Near-identical texts, such as an agency's report under two headlines, are one story. It needs no model."""

import re
from typing import Any

import numpy as np

from messages.events import Article
from ranking.arrays import Records, Rows, kernel

# Each byte is one MinHash of the text's runs of eight bytes, which works in any script. The share of bytes that two
# fingerprints agree in estimates the share of runs that the texts have in common.
_HASHES = 32
FINGERPRINT_WORDS = _HASHES // 8
_AGREEING = 24
_RUN_BYTES = 8
_SHORTEST_BYTES, _LONGEST_CHARACTERS = 32, 2000
_SHORTEST_LONE_TITLE = 128  # headlines that differ in a word are more often parts of a series than copies
_READS_COMPARED = 32
_NOT_WORDS = re.compile(r"<[^<>]*>|[\s!-/:;=?@\u2010-\u2027«»]+")
_MULTIPLIERS = np.array([pow(0x9E3779B97F4A7C15, k + 1, 2**64) for k in range(_HASHES)], np.uint64)
_LOW_BITS, _ONES = np.uint64(0x7F7F7F7F7F7F7F7F), np.uint64(0x0101010101010101)


def letters_of(text: str) -> bytes:
    return _NOT_WORDS.sub("", text[:_LONGEST_CHARACTERS]).casefold().encode()


def fingerprint(article: Article) -> Records:
    """All zeros for a text that is too short to tell."""
    text = "".join((part or "")[:_LONGEST_CHARACTERS] for part in (article.title, article.teaser, article.body))
    letters = letters_of(text)
    if len(letters) < (_SHORTEST_BYTES if article.teaser or article.body else _SHORTEST_LONE_TITLE):
        return np.zeros(FINGERPRINT_WORDS, np.uint64)
    least = np.full(_HASHES, 2**64 - 1, np.uint64)
    _least_hashes(np.frombuffer(letters, np.uint8), _MULTIPLIERS, least)
    return (least % np.uint64(255) + np.uint64(1)).astype(np.uint8).view(np.uint64)


@kernel
def _least_hashes(letters: Records, multipliers: Records, least: Records) -> None:
    run = np.uint64(0)
    for i in range(len(letters)):
        run = run << np.uint64(8) | np.uint64(letters[i])
        mixed = run * multipliers[0]
        mixed ^= mixed >> np.uint64(32)
        for k in range(_HASHES if i >= _RUN_BYTES - 1 else 0):
            least[k] = min(least[k], mixed * multipliers[k])


@kernel
def equal_bytes(word: np.uint64, other: np.uint64) -> Any:
    """Counts all eight at once, which is seven times as fast as a loop."""
    differences = word ^ other
    top_bit_if_equal = ~((differences & _LOW_BITS) + _LOW_BITS | differences | _LOW_BITS)
    return np.int64((top_bit_if_equal >> np.uint64(7)) * _ONES >> np.uint64(56))  # the product's top byte is their sum


@kernel
def _are_one_story(fingerprints: Records, article: int, other: int) -> bool:
    agreeing = 0
    for word in range(FINGERPRINT_WORDS):
        agreeing += equal_bytes(fingerprints[article, word], fingerprints[other, word])
    return agreeing >= _AGREEING


@kernel
def repeats_story(fingerprints: Records, article: int, listed: Rows, count: int, reads: Records, request: Any) -> bool:
    """Of those listed so far, or of the reader's latest reads."""
    found = False
    if fingerprints[article, 0]:
        for k in range(count):
            found |= _are_one_story(fingerprints, article, listed[k])
        for k in range(max(request.start, request.end - _READS_COMPARED), request.end):
            # A live blog may come again, and is no copy of itself.
            found |= reads[k].article != article and _are_one_story(fingerprints, article, reads[k].article)
    return found
