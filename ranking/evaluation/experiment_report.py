"""What an A/B test shows so far."""

from collections.abc import Mapping

import msgspec
import numpy as np

from messages.experiments import EXISTING, FIRST_TIME, ExperimentSettings
from ranking.arrays import Records
from ranking.evaluation.intervals import Interval, Ratio, difference, interval, share_p_value

EVERYONE = "everyone"  # the one group while no experiment runs
UNEVEN_BELOW = 0.001
# Readers are hashed into clusters. These are as independent as their readers, and their number does not grow.
CLUSTERS = 1024
SUMS = np.dtype(
    [
        (name, np.float64)
        for name in ("readers", "portal_readers", "impressions", "clicks", "ended_clicks", "bounces", "seconds")
    ]
)
MEASURES = {
    "click_rate": ("clicks", "impressions"),
    "bounce_rate": ("bounces", "ended_clicks"),
    "seconds_after_click": ("seconds", "ended_clicks"),
}

Cell = tuple[str, str]  # group and portal


class GroupResult(msgspec.Struct):
    group: str
    expected_share: float | None  # None for a group that is not dealt by chance
    readers: int
    impressions: int
    clicks: int
    measures: dict[str, Interval]
    differences: dict[str, Interval]  # from the control; none where the readers are not comparable


class Comparison(msgspec.Struct):
    groups: list[GroupResult]
    split_p_value: float | None
    uneven: bool


class ExperimentReport(msgspec.Struct):
    name: str | None
    control: str | None
    overall: Comparison
    portals: dict[str, Comparison]
    clicks_without_impression: int
    impressions_of_unknown_groups: int


def group_names(experiment: ExperimentSettings) -> list[str]:
    return [*experiment.shares, *([FIRST_TIME] if experiment.first_time_strategy else [])] or [EVERYONE]


def control_of(experiment: ExperimentSettings) -> str | None:
    existing = [group for group in experiment.groups if group.strategy == EXISTING]
    return next((group.name for group in (*existing, *experiment.groups)), None)


def compare(experiment: ExperimentSettings, cells: Mapping[Cell, Records], portal: str | None = None) -> Comparison:
    """On one portal, or on all together."""
    groups = {name: np.zeros(CLUSTERS, SUMS) for name in group_names(experiment)}
    for (name, own_portal), sums in cells.items():
        if portal in (None, own_portal):
            groups[name].view(np.float64)[:] += sums.view(np.float64)
    readers = {name: sums["readers" if portal is None else "portal_readers"] for name, sums in groups.items()}
    ratios = {
        name: {measure: Ratio(sums[above], sums[below]) for measure, (above, below) in MEASURES.items()}
        for name, sums in groups.items()
    }
    shares, control = experiment.shares, control_of(experiment)
    results = [
        GroupResult(
            name,
            shares.get(name),
            int(readers[name].sum()),
            int(sums["impressions"].sum()),
            int(sums["clicks"].sum()),
            {measure: interval(ratio) for measure, ratio in ratios[name].items()},
            {measure: difference(ratio, ratios[control][measure]) for measure, ratio in ratios[name].items()}
            if control and name != control and name in shares
            else {},
        )
        for name, sums in groups.items()
    ]
    if len(shares) < 2:
        return Comparison(results, None, uneven=False)
    p_value = share_p_value(np.stack([readers[name] for name in shares]), np.array(list(shares.values())))
    return Comparison(results, p_value, uneven=p_value < UNEVEN_BELOW)
