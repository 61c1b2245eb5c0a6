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
READERS = "readers", "portal_readers", "placement_readers"  # distinct in each of the parts of a cell
SUMS = np.dtype(
    [
        (name, np.float64)
        for names in (
            READERS,
            ("impressions", "clicks", "ended_clicks", "bounces", "seconds"),
            ("reading_seconds", "conversions", "conversion_value"),
        )
        for name in names
    ]
)
MEASURES = {
    "click_rate": ("clicks", "impressions"),
    "bounce_rate": ("bounces", "ended_clicks"),
    "seconds_after_click": ("seconds", "ended_clicks"),
    "reading_seconds_per_reader": ("reading_seconds", "readers"),
    "conversions_per_reader": ("conversions", "readers"),
    "value_per_reader": ("conversion_value", "readers"),
}

Cell = tuple[str, str, str]
GROUP, PORTAL, PLACEMENT = range(3)


class GroupResult(msgspec.Struct):
    group: str
    expected_share: float | None  # None for a group that is not dealt by chance
    readers: int
    impressions: int
    clicks: int
    measures: dict[str, Interval]
    differences: dict[str, Interval]  # from the control; none where the readers are not comparable
    conversions: int = 0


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
    placements: dict[str, Comparison] = {}


def group_names(experiment: ExperimentSettings) -> list[str]:
    return [*experiment.shares, *([FIRST_TIME] if experiment.first_time_strategy else [])] or [EVERYONE]


def control_of(experiment: ExperimentSettings) -> str | None:
    existing = [group for group in experiment.groups if group.strategy == EXISTING]
    return next((group.name for group in (*existing, *experiment.groups)), None)


def compare(
    experiment: ExperimentSettings, cells: Mapping[Cell, Records], part: int = GROUP, only: str = ""
) -> Comparison:
    """Over all cells, or `only` those of one portal or placement."""
    groups = {name: np.zeros(CLUSTERS, SUMS) for name in group_names(experiment)}
    for cell, sums in cells.items():
        if part == GROUP or cell[part] == only:
            groups[cell[GROUP]].view(np.float64)[:] += sums.view(np.float64)
    for sums in groups.values():
        sums["readers"] = sums[READERS[part]]
    readers = {name: sums["readers"] for name, sums in groups.items()}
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
            int(sums["conversions"].sum()),
        )
        for name, sums in groups.items()
    ]
    if len(shares) < 2:
        return Comparison(results, None, uneven=False)
    p_value = share_p_value(np.stack([readers[name] for name in shares]), np.array(list(shares.values())))
    return Comparison(results, p_value, uneven=p_value < UNEVEN_BELOW)
