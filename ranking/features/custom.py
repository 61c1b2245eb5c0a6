"""A publisher's own feature: a class in plain NumPy, which docs/features.md describes."""

import importlib.util
import logging
import pkgutil
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from messages.errors import UserError
from messages.problems import Problem
from ranking.arrays import Bools, Floats, Longs, Rows
from ranking.features.context import CONTEXT
from ranking.features.declaration import DRIVERS, Features
from ranking.features.showings import NEXT_READ, PAGE_FEATURES
from ranking.features.text import TEXT_FEATURES
from ranking.registry import BUILT_IN
from ranking.requests import Requests, Views, last_reads
from ranking.state.catalogue import Catalogue
from ranking.stored import Arrays, restore, to_arrays

log = logging.getLogger(__name__)

CustomKind = Any  # a class with `name` and `values`, and perhaps `reason` and `learn`
# The ranker's examples keep a value in steps of 1/8 up to 16. With this gain that spans sizes from 1/64 to 500,000.
_GAIN = 8


class Articles:
    """Indexed by an article's number. Number 0 is padding."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        facts = _read_only(catalogue.facts[: len(catalogue)])
        self.published_ms: Longs = facts["born_ms"]
        self.category: Rows = facts["category"]
        self.is_paywalled: Rows = facts["paywalled"]

    def __len__(self) -> int:
        return len(self.category)

    def id(self, number: int) -> str:
        return self._catalogue.ids[number]

    def title(self, number: int) -> str | None:
        return self._catalogue.labels.get(self.id(number), (None, None))[0]


class FeatureBatch:
    """The lists that are being made."""

    def __init__(self, requests: Requests, articles: Articles) -> None:
        self._requests = requests
        self.articles = articles
        self.candidates: Rows = _read_only(requests.candidates)
        self.now_ms: Longs = _read_only(requests.records["now_ms"])

    def history(self, length: int) -> Rows:
        return last_reads(self._requests, length, min_depth=0.0)


class FirstReadBatch(NamedTuple):
    articles: Articles
    article: Rows
    time_ms: Longs
    in_session: Bools


class CustomFeature:
    """Lists go on when it fails. Values that it fails to give are zero."""

    def __init__(self, kind: CustomKind) -> None:
        self.problems: dict[str, Problem] = {}  # by what failed when it was last tried
        self._kind = kind
        self._feature = kind()

    def describe(self, views: Views, requests: Requests, catalogue: Catalogue, out: Floats) -> None:
        """It learns afterwards, since a batch holds pageviews that come later than some of its lists."""
        articles, first = Articles(catalogue), views.counted
        if len(out):
            out[:] = 0
            with self._trying("give values"):
                values = np.broadcast_to(self._feature.values(FeatureBatch(requests, articles)), out.shape)
                out[:] = np.arcsinh(_GAIN * np.nan_to_num(values.astype(float), posinf=0, neginf=0))
        if first.any() and hasattr(self._feature, "learn"):
            reads = FirstReadBatch(articles, views.article[first], views.now_ms[first], views.in_session[first])
            with self._trying("learn"):
                self._feature.learn(reads)

    def to_arrays(self) -> Arrays:
        with self._trying("be saved"):
            return to_arrays(self._feature)
        return {}

    def from_arrays(self, arrays: Arrays) -> None:
        try:
            restore(self._feature, arrays)
        except ValueError as error:
            log.warning("The feature %s starts afresh, as %s", self._kind.name, error)
            self._feature = self._kind()

    @contextmanager
    def _trying(self, task: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = f"The feature {self._kind.name} has failed to {task}: {error!r:.300}"
            if task not in self.problems:
                log.exception("%s", cause)
            self.problems[task] = Problem("feature_failed", cause)
        else:
            self.problems.pop(task, None)


def features_with(custom: Iterable[CustomKind]) -> Features:
    features = Features(BUILT_IN)
    for kind in custom:
        name, reason = getattr(kind, "name", None), getattr(kind, "reason", None)
        if not (isinstance(kind, type) and isinstance(name, str) and re.fullmatch(r"[a-z]\w*", name)):
            raise UserError(f"A feature is a class with a lower-case name such as 'same_author', unlike {kind!r}")
        if not hasattr(kind, "values"):
            raise UserError(f"The feature {name} has no method `values`")
        if reason not in (None, *DRIVERS):
            raise UserError(f"The reason of the feature {name} must be one of {', '.join(DRIVERS)}")
        if name in {*features, *TEXT_FEATURES, *CONTEXT, *PAGE_FEATURES, NEXT_READ}:
            raise UserError(f"There is already a feature named {name}")
        features.add(name, reason)
    return features


def load_custom(references: Iterable[str]) -> list[CustomKind]:
    """Each is `package.module:Class` or `path/to/file.py:Class`."""
    kinds = []
    for reference in references:
        place, _, name = reference.rpartition(":")
        try:
            kinds.append(getattr(_run_file(place), name) if place.endswith(".py") else pkgutil.resolve_name(reference))
        except Exception as error:
            raise UserError(f"Cannot load the feature {reference}: {error!r}") from error
    return kinds


def _run_file(path: str) -> object:
    name = f"nextread_feature_{Path(path).stem}"
    spec: Any = importlib.util.spec_from_file_location(name, Path(path).expanduser())
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
