"""The articles that are nearest in meaning to others, from the whole archive."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ranking.arrays import Floats
from ranking.relatedness import LEAST_SIMILAR
from serving.text.texts import scope_key
from serving.vectors.index import SEQUENCE, VectorIndex

Cosines = dict[int, float]  # by article key, nearest first


class Likeness(NamedTuple):
    key: int
    publisher_id: str | None  # with neither of these, the article's own publisher and portal count
    portal_id: str | None
    most: int


def nearest_keys(index: VectorIndex, version: int | None, asked: Sequence[Likeness]) -> dict[Likeness, Cosines]:
    """Without weak matches. An article is among its own nearest. One without vectors has none."""
    nearest: dict[Likeness, Cosines] = {likeness: {} for likeness in asked}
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
        hits = index.search(version, SEQUENCE, queries, *search)
        near = index.fetch(version, list(set().union(*hits)))
        for likeness, keys, cosines in zip(
            alike, hits, _unit(queries) @ _unit(near.vectors[:, SEQUENCE]).T, strict=True
        ):
            kept = np.flatnonzero((cosines >= LEAST_SIMILAR) & np.isin(near.keys, keys))
            kept = kept[np.argsort(-cosines[kept], kind="stable")]
            nearest[likeness] = dict(zip(near.keys[kept].tolist(), cosines[kept].tolist(), strict=True))
    return nearest


def _unit(vectors: Floats) -> Floats:
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit
