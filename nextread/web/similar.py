"""Milvus searches for the `similar` endpoint. Requests for one article share a search, and searches share a call."""

import asyncio
import time

from serving.vectors.index import IndexUnavailable, VectorIndex
from serving.vectors.similar import Cosines, Likeness, nearest_keys

_SHARED_FOR_S = 5.0
_MOST_A_CALL = 32

_Keys = asyncio.Future[Cosines | None]


class SimilarArticles:
    def __init__(self, index: VectorIndex) -> None:
        self._index = index
        self._version: int | None = None
        self._shared: dict[Likeness, _Keys] = {}
        self._cleared_s = 0.0
        self._waiting: list[tuple[Likeness, _Keys]] = []
        self._searcher: asyncio.Task[None] | None = None

    async def of(self, version: int | None, likeness: Likeness) -> Cosines | None:
        """None if Milvus does not answer."""
        if version != self._version or time.monotonic() - self._cleared_s > _SHARED_FOR_S:
            self._version, self._shared, self._cleared_s = version, {}, time.monotonic()
        if likeness not in self._shared:
            self._shared[likeness] = asyncio.get_running_loop().create_future()
            self._waiting.append((likeness, self._shared[likeness]))
            if not self._searcher or self._searcher.done():
                self._searcher = asyncio.create_task(self._search_all())
        return await asyncio.shield(self._shared[likeness])

    async def _search_all(self) -> None:
        while batch := self._waiting[:_MOST_A_CALL]:
            nearest = {}
            try:
                asked = [likeness for likeness, _ in batch]
                nearest = await asyncio.to_thread(nearest_keys, self._index, self._version, asked)
            except IndexUnavailable:
                batch = self._waiting.copy()  # or each would wait for the failures of all before it
            finally:
                del self._waiting[: len(batch)]
                for likeness, keys in batch:
                    keys.set_result(nearest.get(likeness))
