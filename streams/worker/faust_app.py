"""Faust, configured and run so that it loses nothing."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from threading import Event as Flag
from typing import Any

import faust
from aiokafka.errors import GroupAuthorizationFailedError, TopicAuthorizationFailedError

from streams.kafka.clients import MAX_MESSAGE_BYTES, SESSION_TIMEOUT_S, AccessDenied, KafkaSettings
from streams.worker import faust_internals

_STOP_WITHIN_S = 2.5


def make_app(kafka: KafkaSettings, role: str, folder: Path) -> faust.App:
    faust_internals.hurry_heartbeats()
    return faust.App(
        f"{kafka.group}-{role}",
        broker=[f"kafka://{server.strip()}" for server in kafka.servers.split(",")],
        broker_credentials=_credentials(kafka),
        broker_session_timeout=SESSION_TIMEOUT_S,
        broker_heartbeat_interval=1,
        broker_request_timeout=SESSION_TIMEOUT_S + 2,  # a broker that hangs is given up, and by default only after 90 s
        consumer_max_fetch_size=MAX_MESSAGE_BYTES,
        # A broker that is starting may not name a topic yet, which then goes to no one until the next look.
        consumer_metadata_max_age_ms=3000,
        datadir=folder,
        store="rocksdb://",
        key_serializer="raw",
        value_serializer="raw",
        stream_recovery_delay=0,
        stream_wait_empty=False,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


def _credentials(kafka: KafkaSettings) -> Any:
    context = None
    if kafka.security_protocol.endswith("SSL"):
        context = ssl.create_default_context(cafile=kafka.ca_file or None)
        if kafka.certificate_file:
            context.load_cert_chain(kafka.certificate_file, kafka.key_file or None)
    if kafka.security_protocol.startswith("SASL"):
        return faust.SASLCredentials(
            username=kafka.username, password=kafka.password(), mechanism=kafka.sasl_mechanism, ssl_context=context
        )
    return context and faust.SSLCredentials(context)


class AgentHost:
    """Faust restarts a failed agent and carries on past the events that it lost. Here a failure ends the process."""

    def __init__(self, app: faust.App) -> None:
        self.app = app
        self._failure: BaseException | None = None

    def agent(self, channel: Any, name: str, process: Callable[[Any], Awaitable[None]]) -> None:
        async def guarded(stream: Any) -> None:
            try:
                await process(stream)
            except Exception as error:
                self._failure = error
                await asyncio.Event().wait()

        self.app.agent(channel, name=name)(guarded)

    async def run(
        self, stop: Flag, on_tick: Callable[[], Awaitable[None]], on_stop: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            await self._tick_until(stop, on_tick)
        except GroupAuthorizationFailedError as error:
            raise AccessDenied("Read", f"group {self.app.conf.id}") from error
        except TopicAuthorizationFailedError as error:
            raise AccessDenied("Read", f"topic {error.args[0]}") from error
        await on_stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self.app.stop()), _STOP_WITHIN_S)

    async def _tick_until(self, stop: Flag, on_tick: Callable[[], Awaitable[None]]) -> None:
        starting = asyncio.ensure_future(self.app.start())
        while not stop.is_set():
            await asyncio.sleep(0.1)
            if starting.done():
                starting.result()
                await on_tick()
            faust_internals.note_polled(self.app)
            await faust_internals.raise_group_error(self.app)
            if failure := self._failure or self.app.crash_reason:
                raise failure
