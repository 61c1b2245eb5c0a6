"""One model version, ready to score: its vectors are its own, and every request names it."""

import numpy as np

from ranking.arrays import Floats, Rows
from ranking.engine import Candidates, Engine
from ranking.strategies import ModelScores
from serving.index import SPACES, VectorIndex
from serving.lookups import Lookups
from serving.scorer import Scorer
from serving.vector_cache import Renumbering, VectorCache
from serving.versions import Manifest


class Model:
    def __init__(self, manifest: Manifest, engine: Engine, scorer: Scorer, index: VectorIndex, patient: bool) -> None:
        self.manifest = manifest
        self.vectors = VectorCache(engine.catalogue, manifest.dimensions)
        self.lookups = Lookups(engine, index, manifest.version, self.vectors, patient)
        self._catalogue = engine.catalogue
        self._scorer = scorer
        self._renumber = Renumbering()

    def score(self, candidates: Candidates) -> ModelScores:
        """MARS, the sequence model and the ranker, in one call."""
        inputs = {
            "features": candidates.features,
            "context": candidates.context,
            "candidates": candidates.articles,
        }
        if self.manifest.dimensions:
            histories = candidates.histories(self.manifest.history, self.manifest.min_depth)
            rows, numbered = self._renumber(len(self._catalogue), candidates.articles, histories)
            self.need_vectors(rows)
            inputs |= {"candidates": numbered[0], "history": numbered[1], "vectors": self.vectors.get(rows)}
        outputs = self._scorer.call(self.manifest.version, "score", inputs)
        if self.manifest.dimensions:
            self.lookups.need_neighbours(candidates.places, outputs["prediction"])
        return ModelScores(
            self.manifest.version, outputs["fused"] if self.manifest.ranks else None, outputs.get("text")
        )

    def need_vectors(self, rows: Rows) -> None:
        if self.manifest.dimensions:
            self.lookups.need_vectors(rows)


def blank_request(manifest: Manifest, features: int, context: int) -> dict[str, Floats | Rows]:
    """The first call of a version is slow, so it is made before readers wait for it."""
    request: dict[str, Floats | Rows] = {
        "features": np.zeros((features, 1, 1), np.float32),
        "context": np.zeros((1, context), np.float32),
        "candidates": np.zeros((1, 1), np.int32),
    }
    if manifest.dimensions:
        request["history"] = np.zeros((1, manifest.history), np.int32)
        request["vectors"] = np.zeros((1, SPACES, manifest.dimensions), np.float32)
    return request
