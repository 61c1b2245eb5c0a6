"""`nextread experiments`"""

from typing import TYPE_CHECKING

import msgspec

from messages.errors import UserError
from messages.parsing.times import format_time
from nextread.cli.log_options import JsonOption, print_json
from nextread.cli.results import print_table, results, with_margin
from nextread.cli.service_options import DataDirOption, KafkaOption, kafka_settings

if TYPE_CHECKING:
    from ranking.evaluation.experiment_report import Comparison, ExperimentReport
    from ranking.evaluation.intervals import Interval

_TIMEOUT_S = 5
_SHOWN_AS = {
    "click_rate": (100, ".2f"),
    "bounce_rate": (100, ".1f"),
    "seconds_after_click": (1, ".0f"),
    "reading_seconds_per_reader": (1, ".0f"),
    "conversions_per_reader": (100, ".2f"),
}


def experiments(data_dir: DataDirOption = None, kafka: KafkaOption = None, as_json: JsonOption = False) -> None:
    """Report the A/B test: clicks, reading time and conversions, by group, portal and placement."""
    from streams.kafka.admin import require_topics
    from streams.monitor.experiment_reports import earlier_reports
    from streams.monitor.figures import latest_figures
    from streams.status.board import StatusBoard

    cluster = kafka_settings(data_dir, kafka)
    require_topics(cluster)
    board = StatusBoard(cluster, _TIMEOUT_S)
    board.refresh()
    figures = latest_figures(board)
    board.close()
    if not figures:
        raise UserError("The monitor has not reported in the last seconds: is it running?")
    earlier = earlier_reports(cluster, figures.experiment_began_ms)
    if as_json:
        print_json(msgspec.structs.asdict(figures.experiment) | {"earlier": earlier})
        return
    _print_report(figures.experiment)
    for kept in earlier:
        results.print(f"\nUntil {format_time(kept.ended_ms)}:")
        _print_report(kept.report)


def _print_report(report: ExperimentReport) -> None:
    if report.name is None:
        results.print("No experiment is running.")
    else:
        results.print(f"Experiment {report.name}; the control is {report.control}.")
    results.print("± gives the 95% confidence interval, and * marks a difference whose interval excludes 0.\n")
    _print_comparison("All portals", report.overall)
    for portal, comparison in report.portals.items() if len(report.portals) > 1 else ():
        _print_comparison(f"Portal {portal}", comparison)
    for placement, comparison in report.placements.items() if len(report.placements) > 1 else ():
        _print_comparison(f"Placement {placement}", comparison)
    if report.clicks_without_impression:
        results.print(f"Clicks left out for want of an impression: {report.clicks_without_impression:,}")
    if report.impressions_of_unknown_groups:
        results.print(f"Impressions left out for an unknown group: {report.impressions_of_unknown_groups:,}")


def _print_comparison(title: str, comparison: Comparison) -> None:
    rows = []
    for result in comparison.groups:
        measures = (_shown(name, result.measures.get(name)) for name in _SHOWN_AS)
        rows.append([result.group, f"{result.readers:,}", f"{result.impressions:,}", *measures])
        if result.differences:
            rows.append(
                [" vs control", "", "", *(_difference(name, result.differences.get(name)) for name in _SHOWN_AS)]
            )
    print_table(
        title, ["group", "readers", "shown", "click %", "bounce %", "s after click", "s read", "converted %"], rows
    )
    if comparison.uneven:
        results.print(f"UNEVEN GROUPS (p = {comparison.split_p_value:.1g}): do not trust these differences.\n")


def _shown(measure: str, interval: Interval | None, sign: str = "") -> str:
    return with_margin(interval, *_SHOWN_AS[measure], sign)


def _difference(measure: str, interval: Interval | None) -> str:
    if interval is None or interval.value is None or interval.margin is None:
        return "too few"
    return ("*" if abs(interval.value) > interval.margin else "") + _shown(measure, interval, "+")
