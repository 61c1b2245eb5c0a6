"""Runs the demo's site and traffic beside the thread that watches the service."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any

from aiohttp import web

from nextread.local.ports import LOOPBACK


def in_background(job: Coroutine[Any, Any, None]) -> None:
    """Until the process ends."""
    threading.Thread(target=asyncio.run, args=[job], daemon=True).start()


async def serve(app: web.Application, port: int) -> None:
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port).start()
    await asyncio.Event().wait()
