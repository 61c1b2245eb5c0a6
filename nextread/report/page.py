"""The report's page."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from nextread.report.charts import Chart, chart, to_the_minute
from nextread.report.comparison import Comparison
from nextread.report.samples import Samples, titles_for
from nextread.report.verdict import verdict
from ranking.evaluation.intervals import Interval
from ranking.evaluation.timeline import Quality
from replay.counts import HARMLESS
from replay.log import Log
from replay.readers.files import FilesOrTable
from serving.models.versions import Manifest
from streams.monitor.traffic import TrafficFigures

_MEANINGS = {
    "fused": "nextread's default, which learns from every signal",
    "mars": "only the text of what the reader has read",
    "sequence": "only the order of what the reader has read",
    "follow": "what others read after this article",
    "popular": "what is most read just then",
    "served": "the lists that nextread sent",
}
_FILES_NAMED = 3


def report_page(
    comparison: Comparison, samples: Samples, models: Iterable[Manifest], log: Log, source: FilesOrTable, from_ms: int
) -> bytes:
    strategy, quality, chosen = comparison.strategy, comparison.quality, samples.chosen()
    recall = next(row for row in comparison.rows if row.name == strategy).measures.get("recall", Interval(None, None))
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.filters["time"] = to_the_minute
    page = environment.get_template("report.html").render(
        comparison=comparison,
        verdict=verdict(strategy, recall, quality.overall.questions, comparison.rival, comparison.lead),
        rows=sorted(comparison.rows, key=lambda row: -(row.measures["recall"].value or 0) if row.measures else 1),
        meanings=_MEANINGS,
        source=_name_of(source),
        log=log.counts,
        from_ms=from_ms,
        skipped=sum(found.count for reason, found in log.counts.pageviews.skipped.items() if reason not in HARMLESS),
        samples=chosen,
        titles=titles_for(chosen, log.articles()),
        charts=list(filter(None, _charts(quality, comparison.traffic))),
        models=list(models),
        version=version("nextread"),
    )
    return page.encode(errors="replace")  # a file's name may be no text


def _name_of(source: FilesOrTable) -> str:
    """Without its folders, which are nobody else's business."""
    if isinstance(source, pa.Table):
        return "a table in memory"
    more = f" and {len(source) - _FILES_NAMED} more" if len(source) > _FILES_NAMED else ""
    return ", ".join(Path(path).name or path for path in source[:_FILES_NAMED]) + more


def _charts(quality: Quality, traffic: TrafficFigures | None) -> list[Chart | None]:
    charts = [
        chart("Recall@10", quality.times_ms, quality.recall, ".0%"),
        chart("MRR@10", quality.times_ms, quality.mrr),
        chart("Of the articles read in an hour, those in any list", quality.hours_ms, quality.coverage, ".0%"),
    ]
    if series := traffic and traffic.series:
        charts += [
            chart("Per second", series.times_ms, {"lists": series.lists_per_s, "events in": series.events_per_s}),
            chart("Latency, in ms", series.times_ms, series.latency_ms),
            chart("Events not yet handled", series.times_ms, {"lag": series.lag}),
        ]
    return charts
