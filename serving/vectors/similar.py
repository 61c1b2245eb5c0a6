"""The articles that are nearest in meaning to others, from the whole archive."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from serving.text.texts import scope_key
from serving.vectors.index import SEQUENCE, VectorIndex


class Likeness(NamedTuple):
    key: int
    publisher_id: str | None  # with neither of these, the article's own publisher and portal count
    portal_id: str | None
    most: int


def nearest_keys(index: VectorIndex, version: int | None, asked: Sequence[Likeness]) -> dict[Likeness, list[int]]:
    """An article is among its own nearest. One without vectors has none."""
    nearest: dict[Likeness, list[int]] = {likeness: [] for likeness in asked}
    if version is None or version not in index.versions():
        return nearest
    found = index.fetch(version, [likeness.key for likeness in asked])
    row_of = {key: row for row, key in enumerate(found.keys.tolist())}
    searches: defaultdict[tuple[int, int, int], list[Likeness]] = defaultdict(list)
    for likeness in nearest:
        if (row := row_of.get(likeness.key)) is not None:
            place = scope_key(likeness.publisher_id), scope_key(likeness.portal_id)
            publisher, portal = place if any(place) else (int(found.publishers[row]), int(found.portals[row]))
            searches[publisher, portal, likeness.most].append(likeness)
    for search, alike in searches.items():
        queries = found.vectors[[row_of[likeness.key] for likeness in alike], SEQUENCE]
        nearest |= zip(alike, index.search(version, SEQUENCE, queries, *search), strict=True)
    return nearest
