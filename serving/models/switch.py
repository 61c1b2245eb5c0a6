"""Changes from one model version to the next, whole and between two batches."""

import time
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from messages.errors import UserError
from messages.problems import Problem
from ranking.arrays import Longs
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.strategies import ModelScores
from serving.models.model import EXPLAINED, Model, blank_requests
from serving.models.scorer import Scorer, ScorerUnavailable
from serving.models.versions import Manifest, ModelFolder
from serving.vectors.index import ArticleVectors, IndexUnavailable, VectorIndex
from serving.waiting import Waiting

_RETRY_S = 1.0
_NEWEST_PRELOADED = 2000
_MOST_PRELOADED = 20_000
_KEYS_PER_FETCH = 64
_PAUSE_S = 0.02


@dataclass(frozen=True)
class Services:
    models: ModelFolder
    scorer: Scorer
    index: VectorIndex
    waiting: Waiting


class ModelSwitch:
    def __init__(self, engine: Engine, services: Services) -> None:
        self.model: Model | None = None
        self._engine = engine
        self._services = services
        self._jobs = services.waiting.executor()
        self._loading: Future[tuple[Manifest, ArticleVectors | None]] | None = None
        self._retry_at_s = 0.0
        self._failure: Exception | None = None

    @property
    def version(self) -> int | None:
        return self.model.manifest.version if self.model else None

    @property
    def problem(self) -> Problem | None:
        if self._failure and self.version != self._engine.model_version:
            return Problem("model_unavailable", f"A worker lacks the live model: {self._failure}")
        if self.model and (missing := self.model.missing_features):
            cause = f"Model version {self.version} does without features that it was trained on: {', '.join(missing)}"
            return Problem("feature_missing", cause)
        return None

    def score(self, candidates: Candidates, explained: int = EXPLAINED) -> ModelScores | None:
        """`explained` is how many of each list's best candidates get their `drivers`."""
        self.poll()
        try:
            return self.model.score(candidates, explained) if self.model else None
        except ScorerUnavailable as error:
            self._services.waiting.tolerate(error)
            # Loading it again is the test of whether it is back, so only this one batch has waited.
            self.model, self._failure = None, error
            return None

    def poll(self) -> None:
        self._collect()
        wanted = self._engine.model_version
        if wanted is not None and wanted != self.version and not self._loading and time.monotonic() >= self._retry_at_s:
            self._loading = self._jobs.submit(self._load, wanted, self._keys_in_use())
            self._collect()
        if self.model:
            self.model.lookups.poll()

    def _collect(self) -> None:
        if self._loading and self._loading.done():
            loaded, self._loading = self._loading, None
            try:
                self._switch_to(*loaded.result())
            except (ScorerUnavailable, IndexUnavailable, UserError) as error:
                self._services.waiting.tolerate(error)
                self._retry_at_s, self._failure = time.monotonic() + _RETRY_S, error

    def _keys_in_use(self) -> Longs:
        catalogue = self._engine.catalogue
        rows = catalogue.oldest_first()[-_NEWEST_PRELOADED:]
        if self.model:
            rows = np.union1d(rows, self.model.vectors.rows()[-_MOST_PRELOADED:])
        keys: Longs = catalogue.facts["key"][rows]
        return keys

    def _load(self, version: int, keys: Longs) -> tuple[Manifest, ArticleVectors | None]:
        manifest, scorer = self._services.models.manifest(version), self._services.scorer
        scorer.load(version)
        for signature, request in blank_requests(manifest).items():
            scorer.call(version, signature, request)
        index, pause_s = self._services.index, self._services.waiting.pause_s(_PAUSE_S)
        try:
            return manifest, _fetch_gently(index, version, keys, pause_s) if manifest.dimensions and len(keys) else None
        except IndexUnavailable:
            if self.model:
                raise
            return manifest, None  # a ranker without vectors is better than none

    def _switch_to(self, manifest: Manifest, vectors: ArticleVectors | None) -> None:
        previous, self._failure = self.version, None
        self.model = Model(manifest, self._engine, self._services.scorer, self._services.index, self._services.waiting)
        if vectors is not None:
            self.model.vectors.put(vectors)
        self.model.want_vectors(self._engine.catalogue.oldest_first()[-_NEWEST_PRELOADED:])
        self._engine.neighbours.clear()
        if previous not in (None, manifest.version):
            assert previous is not None
            self._services.scorer.unload(previous)


def _fetch_gently(index: VectorIndex, version: int, keys: Longs, pause_s: float) -> ArticleVectors:
    """Decoding one large answer would keep the interpreter from the thread that makes the lists."""
    index.wait_for_writes(version)  # the version was announced as soon as its last vectors were sent
    parts = []
    for start in range(0, len(keys), _KEYS_PER_FETCH):
        parts.append(index.fetch(version, keys[start : start + _KEYS_PER_FETCH]))
        time.sleep(pause_s)
    return ArticleVectors._make(np.concatenate(column) for column in zip(*parts, strict=True))
