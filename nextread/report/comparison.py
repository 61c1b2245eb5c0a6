"""How the strategies compare, from a backtest or from a simulation."""

from dataclasses import dataclass, field
from typing import Any

from ranking.evaluation.intervals import Interval
from ranking.evaluation.timeline import Quality
from replay.scoreboard import Lead
from streams.monitor.evaluation import POPULAR, SERVED
from streams.monitor.figures import Figures
from streams.monitor.traffic import TrafficFigures


@dataclass
class Row:
    name: str
    measures: dict[str, Interval] = field(default_factory=dict)  # recall, mrr
    note: str | None = None  # why it has none


@dataclass
class Comparison:
    kind: str
    strategy: str  # the row that the verdict is about
    rows: list[Row]
    rival: str | None
    lead: Interval  # in recall
    quality: Quality
    traffic: TrafficFigures | None = None
    one_reader_in: int = 1  # was scored, on the busiest day


def comparison_of_backtest(
    strategy: str, figures: dict[str, Any], lead: Lead | None, quality: Quality, one_reader_in: int
) -> Comparison:
    rows = [_row(name, groups["all"]) for name, groups in figures.items()]
    rival, gap = (lead.over, Interval(lead.value, lead.margin)) if lead else (None, Interval(None, None))
    return Comparison("backtest", strategy, rows, rival, gap, quality, one_reader_in=one_reader_in)


def comparison_of_simulation(figures: Figures, strategy: str) -> Comparison:
    assert figures.margins is not None
    overall = figures.quality.overall
    # The values are those that the command prints, which are rounded: rounding anew could give another last digit.
    printed = {"recall": overall.recall, "mrr": overall.mrr}
    rows = [
        Row(name, {measure: Interval(printed[measure][name], found.margin) for measure, found in measures.items()})
        if overall.questions
        else Row(name, note="too few")
        for name, measures in figures.margins.intervals.items()
    ]
    lead = figures.margins.recall_lead
    return Comparison(f"simulation of “{strategy}”", SERVED, rows, POPULAR, lead, figures.quality, figures.traffic)


def _row(name: str, figures: dict[str, Any]) -> Row:
    if "recall" not in figures:
        return Row(name, note=figures["note"])
    return Row(
        name, {measure: Interval(figures[measure], figures[f"{measure}_margin"]) for measure in ("recall", "mrr")}
    )
