"""Everything that the monitor publishes for the dashboard, the metrics and the reports."""

import msgspec

from ranking.evaluation.experiment_report import ExperimentReport
from ranking.evaluation.margins import Margins
from ranking.evaluation.timeline import Quality
from streams.monitor.traffic import TrafficFigures
from streams.status.board import StatusBoard


class DeadLetterSummary(msgspec.Struct):
    at_ms: int
    topic: str
    reason: str
    message: str | None = None  # its beginning


class Figures(msgspec.Struct):
    at_ms: int  # by the wall clock
    event_ms: int | None
    quality: Quality
    traffic: TrafficFigures
    sampled_lists: int
    sampled_fallbacks: int  # of those, the lists that another strategy made than the one that was set
    dead_letters: int
    latest_dead_letters: list[DeadLetterSummary]
    experiment: ExperimentReport
    experiment_began_ms: int = 0
    margins: Margins | None = None


def latest_figures(board: StatusBoard) -> Figures | None:
    return msgspec.json.decode(board.figures_json, type=Figures) if board.figures_json else None
