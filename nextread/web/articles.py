"""The articles as they were last accepted. It keeps where each one is in the accepted topic, and not its text."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, cast

from messages.events import Article, Withdrawal, stable_key
from nextread.web.replies import unavailable
from streams.kafka.accepted import POSITION_KEY, AcceptedReader, Edit, decoded
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.kafka.offsets import Offsets

_ANSWERED_WITHIN_S = 5.0
_FOLLOW_EVERY_S = 1.0
_ATTEMPTS = 3


class Found(NamedTuple):
    article: Article | None
    position: int  # how far `articles` had been accepted


class Articles:
    def __init__(self, kafka: KafkaSettings) -> None:
        self.editing = asyncio.Lock()  # patches through one process take turns, so they do not void each other
        self._sent = Offsets(kafka, kafka.topics.articles, timeout_s=_ANSWERED_WITHIN_S)
        self._accepted = AcceptedReader(kafka)
        self._follower = self._accepted.catalogue_reader()
        self._fetcher = self._accepted.catalogue_reader(seeks_often=True)
        self._fetcher.seek({})
        self._thread = ThreadPoolExecutor(1)
        self._offsets: dict[int, int] = {}  # by the article's key
        self._position = 0

    async def follow(self) -> None:
        while True:
            if not await asyncio.get_running_loop().run_in_executor(self._thread, self._read, 0):
                await asyncio.sleep(_FOLLOW_EVERY_S)

    async def is_known(self, article_id: str) -> bool:
        if stable_key(article_id) not in self._offsets:
            await self._catch_up()
        return stable_key(article_id) in self._offsets

    async def find(self, article_id: str) -> Found:
        """After every write that Kafka had confirmed before the call."""
        for _ in range(_ATTEMPTS):
            await self._catch_up()
            position, offset = self._position, self._offsets.get(stable_key(article_id))
            if offset is None:
                return Found(None, position)
            if article := await asyncio.get_running_loop().run_in_executor(self._thread, self._fetch, offset):
                return Found(article, position)
            await asyncio.sleep(0.1)
        raise unavailable("the article is being replaced")

    async def _catch_up(self) -> None:
        run = asyncio.get_running_loop().run_in_executor
        with suppress(TimeoutError, KafkaUnavailable):
            async with asyncio.timeout(_ANSWERED_WITHIN_S):
                sent = sum((await run(self._thread, self._sent.ends)).values())
                while self._position < sent:
                    await run(self._thread, self._read, 0.05)
                return
        raise unavailable("the latest articles are not known yet: the intake or Kafka is behind")

    def _read(self, timeout_s: float) -> bool:
        messages = self._follower.read(timeout_s, most=500)
        for message in messages:
            if message.key() == POSITION_KEY:
                self._position = decoded(message, int)
            elif isinstance(edit := decoded(message, Edit), Article):
                self._offsets[stable_key(edit.article_id)] = cast(int, message.offset())
            elif isinstance(edit, Withdrawal):
                self._offsets.pop(stable_key(edit.article_id), None)
        return bool(messages)

    def _fetch(self, offset: int) -> Article | None:
        """None if a later value has replaced it."""
        partition = self._accepted.catalogue
        self._fetcher.seek({partition: offset})
        try:
            [message, *_] = next(self._fetcher.read_until({partition: offset + 1}, _ANSWERED_WITHIN_S), [None])
        except KafkaUnavailable as error:
            raise unavailable(str(error)) from error
        finally:
            self._fetcher.seek({})
        return decoded(message, Article) if message and message.offset() == offset else None
