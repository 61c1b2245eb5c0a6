"""All that is counted along one line of time, and the candidates and features that come of it."""

from collections.abc import Sequence

import numpy as np

from ranking.arrays import Floats
from ranking.features.custom import CustomFeature, CustomKind
from ranking.features.declaration import FeatureGroup
from ranking.registry import BUILT_IN, FEATURE_GROUPS, SOURCES
from ranking.sources.protocol import CandidateSource, SourceInputs
from ranking.state.clock import Clock
from ranking.stored import Parts, Stored


class LiveSignals:
    clock: Stored[Clock]
    pageview_count: Stored[int]
    _sources: Stored[Parts[CandidateSource]]
    _groups: Stored[Parts[FeatureGroup]]
    custom: Stored[Parts[CustomFeature]]

    def __init__(self, custom: Sequence[CustomKind]) -> None:
        self.clock = Clock()
        self.pageview_count = 0
        self._sources = Parts({name: source() for name, source in SOURCES.items()})
        self._groups = Parts({name: group() for name, group in FEATURE_GROUPS.items()})
        self.custom = Parts({kind.name: CustomFeature(kind) for kind in custom})

    def gather_and_describe(self, inputs: SourceInputs) -> Floats:
        """Fills the requests' candidates in, and returns their [features, lists, width]."""
        planes = np.empty((len(BUILT_IN) + len(self.custom), *inputs.requests.candidates.shape), np.float32)
        end = 0
        for source in self._sources.values():
            start, end = end, end + len(source.features)
            source.offer(inputs, planes[start:end])
        for group in self._groups.values():
            start, end = end, end + len(group.features)
            group.describe(inputs.views, inputs.requests, planes[start:end])
        np.log(planes[:end], out=planes[:end])
        for plane, feature in enumerate(self.custom.values(), end):
            feature.describe(inputs.views, inputs.requests, inputs.catalogue, planes[plane])
        return planes
