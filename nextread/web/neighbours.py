"""Milvus searches for the `similar` endpoint. Many readers are on the same article, so they share one."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from messages.events import stable_key
from serving.index import VectorIndex
from serving.similar import nearest_keys

_SHARED_FOR_S = 5.0
_THREADS = 4

_Place = tuple[str | None, str | None]


class Neighbours:
    def __init__(self, index: VectorIndex) -> None:
        self._index = index
        self._threads = ThreadPoolExecutor(_THREADS)
        self._searches: dict[tuple[int | None, int, _Place, int], asyncio.Future[list[int]]] = {}
        self._cleared_s = 0.0

    async def of(self, version: int | None, article_id: str, place: _Place, most: int) -> list[int]:
        if time.monotonic() - self._cleared_s > _SHARED_FOR_S:
            self._searches, self._cleared_s = {}, time.monotonic()
        search = version, stable_key(article_id), place, most
        if search not in self._searches:
            loop = asyncio.get_running_loop()
            self._searches[search] = loop.run_in_executor(self._threads, nearest_keys, self._index, *search)
        return await asyncio.shield(self._searches[search])
