"""The articles that are nearest in meaning to one, from the whole archive."""

from serving.index import SEQUENCE, VectorIndex
from serving.texts import scope_key


def nearest_keys(
    index: VectorIndex, version: int | None, key: int, place: tuple[str | None, str | None], most: int
) -> list[int]:
    """On the publisher and portal of `place`, or else on the article's own. The article itself is among them."""
    if version is None or version not in index.versions():
        return []
    found = index.fetch(version, [key])
    if not len(found.keys):
        return []
    publisher, portal = map(scope_key, place) if any(place) else (int(found.publishers[0]), int(found.portals[0]))
    return index.search(version, SEQUENCE, found.vectors[:, SEQUENCE], publisher, portal, most)[0]
