"""The accepted articles, for the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from messages.events import Article
from nextread.web.replies import unavailable
from streams.kafka.articles import BEHIND, AcceptedArticles, Found
from streams.kafka.clients import KafkaSettings, KafkaUnavailable

_ANSWERED_WITHIN_S = 5.0
_FOLLOW_EVERY_S = 0.5


class Articles:
    def __init__(self, kafka: KafkaSettings) -> None:
        self.editing = asyncio.Lock()  # patches through one process take turns, so they do not void each other
        self.is_loaded = False
        self._accepted = AcceptedArticles(kafka, _ANSWERED_WITHIN_S)
        self.index = self._accepted.index
        self._thread = ThreadPoolExecutor(1)

    async def follow(self) -> None:
        run = asyncio.get_running_loop().run_in_executor
        while True:
            if not await run(self._thread, self._accepted.read, 0):
                with suppress(KafkaUnavailable):
                    self.is_loaded = self.is_loaded or await run(self._thread, self._accepted.has_read_all)
                await asyncio.sleep(_FOLLOW_EVERY_S if self.is_loaded else 0.02)

    async def is_known(self, article_id: str) -> bool:
        if not self._is_current(article_id):
            await self._in_thread(self._accepted.catch_up)
        return self._is_current(article_id)

    async def find(self, article_id: str) -> Found:
        """After every write that Kafka had confirmed before the call."""
        return await self._in_thread(lambda: self._accepted.find(article_id))

    async def search(self, text: str, most: int) -> list[Article]:
        if not self.is_loaded:
            raise unavailable("the articles are still being loaded")
        entries = await asyncio.to_thread(self.index.search, text, most)
        return await self._in_thread(lambda: list(filter(None, map(self._accepted.fetch, entries))))

    def _is_current(self, article_id: str) -> bool:
        entry = self.index.get(article_id)
        return entry is not None and not entry.is_withdrawn

    async def _in_thread[Result](self, job: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(_ANSWERED_WITHIN_S):  # also for the wait behind other requests
                return await asyncio.get_running_loop().run_in_executor(self._thread, job)
        except TimeoutError:
            raise unavailable(BEHIND) from None
        except KafkaUnavailable as error:
            raise unavailable(str(error)) from error
