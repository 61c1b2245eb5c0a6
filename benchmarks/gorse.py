"""The same events, as calls of Gorse's REST API."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import orjson

from benchmarks.http_client import Connection, connect, segment
from benchmarks.workload import Present, Workload, pageviews_in
from messages.errors import UserError
from messages.events import Article, Pageview

_SESSION_READS = 50  # none of them is recommended; Gorse's `context_size` says how many it looks up
_EVERYWHERE = "every-portal"  # asked without a category, a session recommendation comes back empty
_ROWS_A_CALL = 1000
_LAST_TASK = "Collect Garbage in Cache"
_TASKS_WITHIN_S = 300


class Gorse:
    def __init__(self, url: str, workload: Workload) -> None:
        self.url = url
        self._warm_up = workload.warm_up
        self._present = Present(workload)  # its windows run on the wall clock, and its tasks pass over the future
        self._now_ms = self._present.moved(pageviews_in(workload.warm_up)[0]).timestamp_ms
        self._portals = sorted({view.portal_id for view in pageviews_in(workload.events) if view.portal_id})
        self._sessions: defaultdict[str, list[dict[str, str]]] = defaultdict(list)

    async def warm(self) -> None:
        items, feedback = [], []
        for event in self._warm_up:  # in order, since an undated article is as old as the last pageview
            if isinstance(event, Article):
                items.append(self._item(event))
            else:
                feedback.append(self._note(event))
        async with connect(self.url) as connection:
            if orjson.loads(await connection.request("GET", "/api/items?n=1"))["Items"]:
                raise UserError("Gorse already holds data: start it afresh")
            for path, rows in (("/api/items", items), ("/api/feedback", feedback)):
                for start in range(0, len(rows), _ROWS_A_CALL):
                    await connection.request("POST", path, orjson.dumps(rows[start : start + _ROWS_A_CALL]))
            await _run_offline_tasks(connection)

    async def catch_up(self, connection: Connection) -> None:
        await _run_offline_tasks(connection)

    async def add_article(self, connection: Connection, article: Article) -> None:
        await connection.request("POST", "/api/item", orjson.dumps(self._item(article)))

    async def pair(self, connection: Connection, view: Pageview) -> list[str]:
        await connection.request("POST", "/api/feedback", orjson.dumps([self._note(view)]))
        path = f"/api/session/recommend/{segment(view.portal_id or _EVERYWHERE)}"
        scored = await connection.request("POST", f"{path}?n=10", orjson.dumps(self._sessions[view.user_id]))
        return [item["Id"] for item in orjson.loads(scored) or ()]

    def _item(self, article: Article) -> dict[str, Any]:
        return {
            "ItemId": article.article_id,
            "Timestamp": _written(self._present.moved(article).published_at_ms or self._now_ms),
            "Categories": [_EVERYWHERE, *(article.portals or self._portals)],
            "Labels": article.categories,
        }

    def _note(self, view: Pageview) -> dict[str, str]:
        self._now_ms = self._present.moved(view).timestamp_ms
        when = _written(self._now_ms)
        feedback = {"FeedbackType": "click", "UserId": view.user_id, "ItemId": view.article_id, "Timestamp": when}
        self._sessions[view.user_id] = [*self._sessions[view.user_id], feedback][-_SESSION_READS:]
        return feedback


def _written(timestamp_ms: int) -> str:
    return datetime.fromtimestamp(timestamp_ms / 1000, UTC).isoformat()


async def _run_offline_tasks(connection: Connection) -> None:
    asked = datetime.now(UTC)
    await connection.request("DELETE", "/api/dashboard/config")  # it rereads its settings file, and starts its tasks
    while (datetime.now(UTC) - asked).total_seconds() < _TASKS_WITHIN_S:
        await asyncio.sleep(0.5)
        for task in orjson.loads(await connection.request("GET", "/api/dashboard/tasks")) or ():
            is_last = task["Name"] == _LAST_TASK and datetime.fromisoformat(task["StartTime"]) > asked
            if is_last and task["Status"] == "Complete":
                return
    raise UserError(f"Gorse has not finished its tasks in {_TASKS_WITHIN_S} s")
