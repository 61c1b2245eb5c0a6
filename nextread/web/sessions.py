"""Logins to the dashboard. A session is signed with the key that opened it, so it ends when that key is replaced.

The page sends it as a header. It is no cookie, so a browser never adds it to what another site asks for.
"""

import asyncio
import hashlib
import secrets
import time
from contextlib import suppress

from itsdangerous import BadSignature, TimestampSigner

from nextread.web.keys import Keys, Level
from nextread.web.replies import Refusal, unavailable
from streams.kafka.accepted import NOTES, decoded, write_note
from streams.kafka.clients import DeliveryError, KafkaSettings
from streams.kafka.reading import Pace, TopicReader

PREFIX = b"session-"
LASTS_S = 12 * 3600
_NOTE = "logout "
_FOLLOW_EVERY_S = 0.2
_NOTED_WITHIN_S = 5.0


class Sessions:
    def __init__(self, kafka: KafkaSettings, keys: Keys) -> None:
        self._kafka = kafka
        self._signers = {
            key: (TimestampSigner(key, "session", digest_method=hashlib.sha256), level) for key, level in keys
        }
        self._ended: set[bytes] = set()

    def begin(self, key: bytes) -> str:
        if key not in self._signers:  # or a session could be made to last for ever
            raise Refusal(403, "a login needs a key")
        return self._signers[key][0].sign(PREFIX + secrets.token_hex(16).encode()).decode()

    def level_of(self, session: bytes) -> Level:
        for signer, level in self._signers.values():
            with suppress(BadSignature):
                return Level.ANYONE if signer.unsign(session, LASTS_S) in self._ended else level
        return Level.ANYONE

    async def end(self, session: bytes) -> None:
        """Here at once, and through Kafka on the other nodes and after a restart."""
        if not self.level_of(session):
            raise Refusal(400, "only a session can be ended, and not a key")
        self._ended.add(name := session.partition(b".")[0])
        try:
            async with asyncio.timeout(_NOTED_WITHIN_S):
                await asyncio.to_thread(write_note, self._kafka, _NOTE + name.decode(), time.time())
        except TimeoutError, DeliveryError:
            raise unavailable("Kafka has not confirmed the logout, so other nodes may not know of it") from None

    async def follow(self) -> None:
        if not self._signers:
            return
        reader = TopicReader(self._kafka, {(self._kafka.accepted_topic, NOTES): 0}, Pace.FOLLOWING, uncommitted=True)
        while True:
            for message in (messages := reader.read(0)):
                key = message.key() or b""
                if key.startswith(_NOTE.encode()) and decoded(message, float) > time.time() - LASTS_S:
                    self._ended.add(key.removeprefix(_NOTE.encode()))
            await asyncio.sleep(0 if messages else _FOLLOW_EVERY_S)
