"""The feeds role: it polls each feed, and reports those that are broken."""

import asyncio
import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event as Flag

import aiohttp
from msgspec.structs import replace

from messages.parsing.parser import Parser
from messages.parsing.settings import InputSettings
from messages.parsing.times import TimeReader
from messages.parsing.values import Rejected
from messages.problems import Problem
from streams.feeds.documents import read_feed
from streams.feeds.entries import BadFeed
from streams.feeds.fetching import Fetched, feed_session, fetch
from streams.feeds.settings import Feed
from streams.feeds.updater import Updater
from streams.kafka.accepted import AcceptedReader
from streams.kafka.clients import KafkaSettings, KafkaUnavailable
from streams.status.heartbeat import Heartbeat
from streams.status.roles import FeedsStatus, FeedStatus

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 8  # bounds the memory, and the load on the site


class FeedsRole:
    def __init__(self, kafka: KafkaSettings, feeds: Sequence[Feed], every_s: float, inputs: InputSettings) -> None:
        self._kafka = kafka
        self._feeds = feeds
        self._every_s = every_s
        self._times, self._parser = TimeReader(inputs), Parser()
        self._thread = ThreadPoolExecutor(1)
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)
        self._states = {feed: FeedStatus(feed.name) for feed in feeds}

    async def run(self, stop: Flag) -> None:
        with Heartbeat(self._kafka, "feeds", self._status):
            AcceptedReader(self._kafka).wait_until_whole()
            updater = Updater(self._kafka, self._feeds)
            async with feed_session() as session:
                polls = [self._keep_polling(session, updater, feed) for feed in self._feeds]
                jobs = asyncio.gather(self._keep_house(updater), *polls)
                while not stop.is_set():
                    if (await asyncio.wait([jobs], timeout=0.1))[0]:
                        jobs.result()

    async def _keep_polling(self, session: aiohttp.ClientSession, updater: Updater, feed: Feed) -> None:
        conditions: dict[str, str] = {}
        taken = FeedStatus(feed.name)
        while True:
            try:
                async with self._turns:
                    if fetched := await fetch(session, feed.url, conditions):
                        run = asyncio.get_running_loop().run_in_executor
                        taken = await run(self._thread, self._take, updater, feed, fetched)
                        conditions = fetched.conditions  # only now, or a failure would pass for "unchanged"
                self._states[feed] = replace(taken, read_ms=time.time_ns() // 1_000_000)
            except (BadFeed, KafkaUnavailable) as error:
                fault = str(error) if isinstance(error, BadFeed) else f"could not be taken in: {error}"
                log.warning("The feed %s %s", feed.name, fault)
                self._states[feed] = replace(self._states[feed], fault=fault)
            await asyncio.sleep(self._every_s)

    async def _keep_house(self, updater: Updater) -> None:
        while True:
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, updater.keep_house)
            except KafkaUnavailable as error:
                log.warning("%s", error)
            await asyncio.sleep(self._every_s)

    def _take(self, updater: Updater, feed: Feed, fetched: Fetched) -> FeedStatus:
        entries, fault = read_feed(fetched.body, self._times, fetched.url, fetched.charset)
        place, articles = {"publisher_id": feed.publisher_id, "portal_id": feed.portal_id}, []
        for entry in entries:
            try:
                articles.append(self._parser.article_from(entry | place))
            except Rejected as reason:
                fault = f"has an entry that is left out, as {reason}"
        updater.update(feed, articles)
        return FeedStatus(feed.name, len(articles), fault=fault)

    def _status(self) -> FeedsStatus:
        states = list(self._states.values())
        problems = [Problem("feed_broken", f"The feed {state.name} {state.fault}") for state in states if state.fault]
        return FeedsStatus(states, problems=problems)
