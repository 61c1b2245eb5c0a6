"""The embedder role: it keeps Milvus in step with the accepted articles, and puts model versions live."""

import logging
import time
from threading import Event as Flag

from messages.errors import UserError
from messages.events import ModelLive
from messages.problems import Problem
from serving.models.scorer import ScorerUnavailable
from serving.models.switch import Services
from serving.models.versions import Manifest
from serving.text.settings import TextSettings
from serving.vectors.embedder import Embedder, TextStore
from serving.vectors.index import IndexUnavailable
from streams.kafka import journal
from streams.kafka.accepted import POSITION_KEY, AcceptedReader, AcceptedWriter, Edit, decoded
from streams.kafka.clients import DeliveryError, FencedProducer, KafkaSettings
from streams.status.board import StatusBoard
from streams.status.heartbeat import Heartbeat
from streams.status.roles import EmbedderStatus

log = logging.getLogger(__name__)

_ANNOUNCE_AGAIN_S = 6 * 3600  # so that retention never takes the last announcement
_PREVIOUS_KEPT_S = 600
_RETRY_S = 1.0
_LOOK_EVERY_S = 0.4
_GATHER_S = 0.25  # a round for one article costs almost as much as one for thirty
_BACKLOG = 1000
_WORKERS_AWAITED_S = 20.0


class EmbedderRole:
    """It keeps no offsets: a new version needs every article's text, so each start reads them all."""

    def __init__(self, kafka: KafkaSettings, services: Services, text: TextSettings, may_lack_vectors: bool) -> None:
        """Without `may_lack_vectors` a version is announced only once the whole archive has them."""
        self._may_lack_vectors = may_lack_vectors
        self._kafka = kafka
        self._models = services.models
        self._producer = FencedProducer(kafka, "embedder")
        self._accepted = AcceptedReader(kafka)
        self._reader = self._accepted.catalogue_reader()
        self._embedder = Embedder(
            services.index, services.scorer, text, TextStore(), archive=self._accepted.rules_and_articles
        )
        self._position = 0
        self._announced_s = time.monotonic()
        self._previous, self._retire_at_s = 0, 0.0
        self._board: StatusBoard | None = None
        self._kept: set[int] = set()
        self._status = EmbedderStatus()

    def run(self, stop: Flag) -> None:
        with Heartbeat(self._kafka, "embedder", lambda: self._status):
            self._accepted.wait_until_whole()
            backlog_end = self._accepted.catalogue_end()
            is_busy = False
            while not stop.is_set():
                self._read(0 if is_busy else _LOOK_EVERY_S)
                # Not before the backlog is read, as the newest articles are to go first.
                has_worked = self._reader.has_reached(backlog_end) and self._work()
                is_busy = has_worked and bool(self._embedder.pending)
                if has_worked and not is_busy and self._may_lack_vectors:
                    time.sleep(_GATHER_S)

    def _read(self, timeout_s: float) -> None:
        edits = []
        for message in self._reader.read(timeout_s):
            if message.key() == POSITION_KEY:
                self._position = decoded(message, int)
            else:
                edits.append(decoded(message, Edit))
        self._embedder.note(edits)
        self._note_progress()

    def _work(self) -> bool:
        """Says whether any article got vectors."""
        problems, has_worked = self._models.problems(), False
        try:
            if wanted := self._models.wanted():
                has_worked = self._embed_for(wanted)
                self._go_live_if_fit(wanted.version)
        except DeliveryError:
            raise
        except (IndexUnavailable, ScorerUnavailable, UserError, OSError) as error:
            log.warning("%s; trying again", error)
            cause = f"The embedder is held up: {error}"
            problems.append(
                Problem("milvus_unavailable" if type(error) is IndexUnavailable else "embedding_failed", cause)
            )
            time.sleep(_RETRY_S)
        self._status.problems = problems
        return has_worked

    def _embed_for(self, wanted: Manifest) -> bool:
        self._keep_versions_in_use(wanted.version)
        self._embedder.add_version(wanted)
        self._note_progress()
        has_worked = self._embedder.work(on_archive=not self._heed_workers())
        self._note_progress()
        return has_worked

    def _go_live_if_fit(self, version: int) -> None:
        embedder = self._embedder
        is_fit = embedder.is_fit_to_replace(version, self._status.announced)
        if is_fit and (self._may_lack_vectors or not embedder.pending):
            self._announce(version)
        if embedder.has_archive(live := self._status.announced):
            self._status.whole = live
        else:
            self._retire_at_s = time.monotonic() + _PREVIOUS_KEPT_S

    def _heed_workers(self) -> bool:
        """While there is a backlog, what they lack goes first. Says whether one is loading the live version."""
        if self._embedder.pending < _BACKLOG:
            if self._board:
                self._board.close()
            self._board = None
            return False
        self._board = self._board or StatusBoard(self._kafka)
        self._board.refresh()
        workers = self._board.workers()
        self._embedder.hurry([key for worker in workers for key in worker.lacking_vectors])
        is_new = time.monotonic() - self._announced_s < _WORKERS_AWAITED_S
        return is_new and any(worker.model_version != self._status.announced for worker in workers)

    def _note_progress(self) -> None:
        self._status.pending, self._status.position = self._embedder.pending, self._position

    def _announce(self, version: int) -> None:
        previous = self._status.announced
        if version != previous:
            self._models.note_live(version)
        if version != previous or time.monotonic() - self._announced_s > _ANNOUNCE_AGAIN_S:
            journal.append(self._producer, self._kafka, [ModelLive(version)])
            self._producer.commit()
            self._status.announced, self._announced_s = version, time.monotonic()
            log.info("Version %d is live", version)
        if version != previous:
            self._previous, self._retire_at_s = previous or version - 1, time.monotonic() + _PREVIOUS_KEPT_S
            self._keep_versions_in_use(version)

    def _keep_versions_in_use(self, wanted: int) -> None:
        """Workers use the previous version until they have loaded the live one, and `similar` uses the whole one."""
        if (live := self._status.announced) is None:
            # Nothing is dropped: the index may hold a version from before a restart, which workers still use.
            self._embedder.work_only_on({wanted})
            return
        previous = self._previous if time.monotonic() < self._retire_at_s else live
        versions = {wanted, live, previous, self._status.whole or live}
        if versions != self._kept:
            # Milvus cannot fence an embedder that has been replaced, so Kafka is asked first.
            AcceptedWriter(self._kafka, self._producer).put_note("collections", sorted(versions))
            self._producer.commit()
            self._embedder.keep_only(versions)
            self._kept = versions
