"""No two near-identical texts in one list, such as an agency's report under two headlines. It needs no model."""

import re

import numpy as np

from messages.events import Article
from ranking.arrays import Records, Rows, kernel

# Each byte is one MinHash of the text's runs of eight bytes, which works in any script. The share of bytes that two
# fingerprints agree in estimates the share of runs that the texts have in common.
FINGERPRINT_BYTES = 32
_AGREEING = 24
_RUN_BYTES = 8
_SHORTEST_BYTES, _LONGEST_CHARACTERS = 32, 2000
_NOT_WORDS = re.compile(r"<[^<>]*>|[\s!-/:;=?@\u2010-\u2027«»]+")
_MULTIPLIERS = np.array([pow(0x9E3779B97F4A7C15, k + 1, 2**64) for k in range(FINGERPRINT_BYTES)], np.uint64)


def fingerprint(article: Article) -> Records:
    """All zeros for a text that is too short to tell."""
    text = "".join((part or "")[:_LONGEST_CHARACTERS] for part in (article.title, article.teaser, article.body))
    letters = _NOT_WORDS.sub("", text[:_LONGEST_CHARACTERS]).casefold().encode()
    if len(letters) < _SHORTEST_BYTES:
        return np.zeros(FINGERPRINT_BYTES, np.uint8)
    least = np.full(FINGERPRINT_BYTES, 2**64 - 1, np.uint64)
    _least_hashes(np.frombuffer(letters, np.uint8), _MULTIPLIERS, least)
    return (least % np.uint64(255) + np.uint64(1)).astype(np.uint8)


@kernel
def _least_hashes(letters: Records, multipliers: Records, least: Records) -> None:
    run = np.uint64(0)
    for i in range(len(letters)):
        run = run << np.uint64(8) | np.uint64(letters[i])
        mixed = run * multipliers[0]
        mixed ^= mixed >> np.uint64(32)
        for k in range(FINGERPRINT_BYTES if i >= _RUN_BYTES - 1 else 0):
            least[k] = min(least[k], mixed * multipliers[k])


@kernel
def repeats_story(fingerprints: Records, article: int, listed: Rows, count: int) -> bool:
    for k in range(count if fingerprints[article, 0] else 0):
        agreeing = 0
        for byte in range(FINGERPRINT_BYTES):
            agreeing += fingerprints[article, byte] == fingerprints[listed[k], byte]
        if agreeing >= _AGREEING:
            return True
    return False
