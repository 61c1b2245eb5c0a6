"""One model version, ready to score: its vectors are its own, and every request names it."""

import numpy as np

from ranking.affinity import AFFINITIES, Affinity
from ranking.arrays import Floats, Rows
from ranking.context import CONTEXT
from ranking.engine import FEATURES, LIST_LENGTH, Candidates, Engine
from ranking.strategies import DRIVERS, ModelScores
from serving.index import SEQUENCE, SPACES, VectorIndex
from serving.lookups import Lookups
from serving.scorer import Scorer, Tensors
from serving.vector_cache import Renumbering, VectorCache
from serving.versions import Manifest

EXPLAINED = LIST_LENGTH + 4  # the editorial rules may pass over a few


class Model:
    def __init__(self, manifest: Manifest, engine: Engine, scorer: Scorer, index: VectorIndex, patient: bool) -> None:
        self.manifest = manifest
        self.vectors = VectorCache(engine.catalogue, manifest.dimensions)
        self.lookups = Lookups(engine, index, manifest.version, self.vectors, patient)
        self._catalogue = engine.catalogue
        self._scorer = scorer
        self._affinity = Affinity(manifest.dimensions)
        self._renumber = Renumbering()

    def score(self, candidates: Candidates, explained: int) -> ModelScores | None:
        """MARS, the sequence model and the ranker, in one call."""
        request: Tensors = {
            "features": candidates.features,
            "context": candidates.context,
            "candidates": candidates.articles,
            "explained": np.array(min(explained, candidates.articles.shape[1]), np.int32),
        }
        if self.manifest.dimensions:
            request["affinities"] = self._affinities(candidates)  # it learns from other workers' pageviews too
        if not candidates.places:
            return None
        if not self.manifest.dimensions:
            return self._scores(self._scorer.call(self.manifest.version, "score", request), None)
        histories = candidates.histories(self.manifest.history, self.manifest.min_depth)
        rows, numbered = self._renumber(len(self._catalogue), candidates.articles, histories)
        request |= {"candidates": numbered[0], "history": numbered[1], "vectors": self.vectors.get(rows)}
        outputs = self._scorer.call(self.manifest.version, "score", request)
        self.lookups.need_neighbours(candidates.places, outputs["prediction"])
        return self._scores(outputs, histories)

    def need_vectors(self, rows: Rows) -> None:
        if self.manifest.dimensions:
            self.lookups.need_vectors(rows)

    def _affinities(self, candidates: Candidates) -> Floats:
        views, lists = candidates.views, candidates.lists
        self.need_vectors(
            np.concatenate([views.article, views.trail.ravel(), lists.reads["article"], lists.candidates.ravel()])
        )
        return self._affinity.describe(views, lists, *self.vectors.space(SEQUENCE))

    def _scores(self, outputs: Tensors, histories: Rows | None) -> ModelScores:
        lists = np.arange(len(outputs["fused"]))[:, None]
        because = None if histories is None else histories[lists, outputs["attended"]] * (outputs["text"][0] > 0)
        if not self.manifest.ranks:
            return ModelScores(self.manifest.version, None, outputs.get("text"), None, because)
        drivers = np.zeros((*outputs["fused"].shape, len(DRIVERS)), np.float32)
        drivers[lists, outputs["best"]] = outputs["drivers"]
        return ModelScores(
            self.manifest.version, outputs["fused"], outputs.get("text"), drivers.transpose(2, 0, 1), because
        )


def blank_request(manifest: Manifest) -> Tensors:
    """The first call of a version is slow, so it is made before readers wait for it."""
    request: Tensors = {
        "features": np.zeros((len(FEATURES), 1, 1), np.float32),
        "context": np.zeros((1, len(CONTEXT)), np.float32),
        "candidates": np.zeros((1, 1), np.int32),
        "explained": np.array(1, np.int32),
    }
    if manifest.dimensions:
        request["history"] = np.zeros((1, manifest.history), np.int32)
        request["vectors"] = np.zeros((1, SPACES, manifest.dimensions), np.float32)
        request["affinities"] = np.zeros((len(AFFINITIES), 1, 1), np.float32)
    return request
