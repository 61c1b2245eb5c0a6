"""One model version, ready to score: its vectors are its own, and every request names it."""

import numpy as np

from ranking.arrays import Floats, Rows
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.features.affinity import AFFINITIES, Affinity
from ranking.features.context import CONTEXT
from ranking.features.declaration import ByName
from ranking.features.showings import PAGE_FEATURES
from ranking.features.text import TEXT_FEATURES
from ranking.sources.protocol import LIST_LENGTH
from ranking.strategies import Drivers, Meanings, ModelScores
from serving.models.scorer import Scorer, Tensors
from serving.models.versions import Manifest
from serving.vectors.cache import Renumbering, VectorCache
from serving.vectors.index import SEQUENCE, SPACES, VectorIndex
from serving.vectors.lookups import Lookups
from serving.waiting import Waiting

EXPLAINED = LIST_LENGTH + 4  # the editorial rules may pass over a few


class Model:
    def __init__(
        self, manifest: Manifest, engine: Engine, scorer: Scorer, index: VectorIndex, waiting: Waiting
    ) -> None:
        self.manifest = manifest
        self.vectors = VectorCache(engine.catalogue, manifest.dimensions)
        self.lookups = Lookups(engine, index, manifest.version, self.vectors, waiting)
        self._catalogue = engine.catalogue
        self._scorer = scorer
        self._affinity = Affinity(manifest.dimensions)
        self._renumber = Renumbering()
        inputs, typical = manifest.inputs, manifest.typical
        self._features = ByName(list(engine.features), inputs.candidate, typical)
        self._context = ByName(list(CONTEXT), inputs.context, typical)
        self._own_affinities = ByName(list(AFFINITIES), inputs.affinities)
        self._showings = ByName(list(PAGE_FEATURES), manifest.showings, typical)
        self._text = ByName(inputs.text, list(TEXT_FEATURES))
        self.missing_features = self._features.missing + self._context.missing

    def score(self, candidates: Candidates, explained: int) -> ModelScores | None:
        """MARS, the sequence model and the ranker, in one call."""
        manifest = self.manifest
        request: Tensors = {
            "features": self._features(candidates.features),
            "context": self._context(candidates.context, axis=1),
            "candidates": candidates.articles,
            "explained": np.array(min(explained, candidates.articles.shape[1]), np.int32),
        }
        if manifest.dimensions:
            # Even with no list to score, since it learns from other workers' pageviews too.
            request["affinities"] = self._own_affinities(self._affinities(candidates))
        if not candidates.places:
            return None
        if manifest.dimensions:
            histories = candidates.histories(manifest.history, manifest.min_depth)
            rows, numbered = self._renumber(len(self._catalogue), candidates.articles, histories)
            request |= {"candidates": numbered[0], "history": numbered[1], "vectors": self.vectors.get(rows)}
        if manifest.showings and candidates.showings is not None:
            request["showings"] = self._showings(candidates.showings)
        is_page = "showings" in request
        outputs = self._scorer.call(manifest.version, "page" if is_page else "score", request)
        next_read = outputs["next_read" if is_page else "fused"]
        scores = ModelScores(manifest.version, None, None, next_read=next_read, by_page_ranker=is_page)
        if manifest.ranks or is_page:
            scores = scores._replace(fused=outputs["fused"], drivers=Drivers(outputs["best"], outputs["drivers"]))
        if manifest.dimensions:
            if candidates.showings is None:  # a page's reader is at no article
                self.lookups.need_neighbours(candidates.places, outputs["prediction"])
            meanings = Meanings(histories, *self.vectors.space(SEQUENCE))
            scores = scores._replace(text=self._text(outputs["text"]), meanings=meanings)
        return scores

    def want_vectors(self, rows: Rows) -> None:
        if self.manifest.dimensions:
            self.lookups.want_vectors(rows)

    def _affinities(self, candidates: Candidates) -> Floats:
        views, requests = candidates.views, candidates.requests
        self.lookups.need_vectors(
            np.concatenate([views.article, views.trail.ravel(), requests.reads["article"], requests.candidates.ravel()])
        )
        return self._affinity.describe(views, requests, *self.vectors.space(SEQUENCE))


def blank_requests(manifest: Manifest) -> dict[str, Tensors]:
    """By signature. The first call of each is slow, so it is made before readers wait for it."""
    request: Tensors = {
        "features": np.zeros((len(manifest.inputs.candidate), 1, 1), np.float32),
        "context": np.zeros((1, len(manifest.inputs.context)), np.float32),
        "candidates": np.zeros((1, 1), np.int32),
        "explained": np.array(1, np.int32),
    }
    if manifest.dimensions:
        request["history"] = np.zeros((1, manifest.history), np.int32)
        request["vectors"] = np.zeros((1, SPACES, manifest.dimensions), np.float32)
        request["affinities"] = np.zeros((len(manifest.inputs.affinities), 1, 1), np.float32)
    showings = np.zeros((len(manifest.showings), 1, 1), np.float32)
    return {"score": request} | ({"page": request | {"showings": showings}} if manifest.showings else {})
