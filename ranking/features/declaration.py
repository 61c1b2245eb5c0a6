"""How a feature gets its name, its place among the planes of its group, and the reason that it speaks for."""

from collections.abc import Sequence
from typing import Literal, Protocol, get_args

import numpy as np

from ranking.arrays import Floats
from ranking.requests import Requests, Views

Driver = Literal["taste", "read_next", "trending", "new"]
DRIVERS: tuple[Driver, ...] = get_args(Driver)


class Features(dict[str, Driver | None]):
    """Model versions hold these names, so a feature whose meaning changes needs a new one."""

    def add(self, name: str, reason: Driver | None = None) -> int:
        """Returns its plane."""
        if name in self:
            raise ValueError(f"There is already a feature named {name}")
        self[name] = reason
        return len(self) - 1

    @classmethod
    def joined(cls, *groups: Features) -> Features:
        joined = cls()
        for group in groups:
            for name, reason in group.items():
                joined.add(name, reason)
        return joined


class FeatureGroup(Protocol):
    features: Features

    def describe(self, views: Views, requests: Requests, out: Floats) -> None:
        """Takes in the pageviews, and fills `out` [features, lists, width] with positive numbers.

        The ranker sees their logarithms.
        """


class ByName:
    """Rearranges values that come under some names for a user who wants others."""

    def __init__(self, given: Sequence[str], wanted: Sequence[str], fill: dict[str, float] | None = None) -> None:
        self.missing = [name for name in wanted if name not in given]
        self._is_same = tuple(given) == tuple(wanted)
        self._sources = [given.index(name) if name in given else 0 for name in wanted]
        self._fill = {wanted.index(name): (fill or {}).get(name, 0.0) for name in self.missing}

    def __call__(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        if self._is_same:
            return values
        taken = values.take(self._sources, axis)
        for place, value in self._fill.items():
            np.moveaxis(taken, axis, 0)[place] = value
        return taken
