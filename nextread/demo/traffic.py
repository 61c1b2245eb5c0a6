"""Generated readers, in real time. Each is shown a list beside every article, and some go on to an item of it."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import aiohttp
from msgspec.structs import replace

from messages.events import Article, Pageview
from messages.parsing.parser import to_json
from nextread.local.ports import LOOPBACK
from nextread.web.keys import Keys
from replay.newsroom import time_of

log = logging.getLogger(__name__)

_READERS_REMEMBERED = 5000
_LATEST_S = 60


async def send_traffic(api: str, events: Iterable[Article | Pageview], placement: str) -> None:
    """A reader chooses as they would without the list, so a click only says that the list held their choice."""
    keys = sorted(Keys(LOOPBACK), key=itemgetter(1))
    headers = {"X-API-Key": keys[-1][0].decode()} if keys else {}  # the one with most rights
    shown: OrderedDict[str, dict[str, Any]] = OrderedDict()
    async with aiohttp.ClientSession(api, headers=headers, raise_for_status=True) as session:

        async def send(kind: str, event: Article | Pageview) -> None:
            (await session.post(f"/v1/{kind}", data=to_json(event))).release()

        async def read(view: Pageview) -> None:
            before = shown.pop(view.user_id, {"items": []})
            is_click = any(item["article_id"] == view.article_id for item in before["items"])
            await send("pageviews", replace(view, recommendation_id=before["recommendation_id"] if is_click else None))
            async with session.get(f"/v1/users/{view.user_id}/recommendations?placement={placement}") as reply:
                shown[view.user_id] = await reply.json()  # during an experiment, this logs the impression
            if len(shown) > _READERS_REMEMBERED:
                shown.popitem(last=False)

        for event in events:
            wait_s = time_of(event) / 1000 - time.time()
            if isinstance(event, Pageview) and wait_s < -_LATEST_S:  # the machine has slept
                continue
            await asyncio.sleep(wait_s)
            try:
                await (read(event) if isinstance(event, Pageview) else send("articles", event))
            except (aiohttp.ClientError, TimeoutError) as error:
                log.warning("A generated %s was not taken: %s", type(event).__name__.lower(), error)
