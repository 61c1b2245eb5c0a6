"""The dashboard's figures as Prometheus metrics. They describe the whole service, whichever node is asked."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from messages.problems import PROBLEM_KINDS, Problem
from nextread.web.dashboard.stats import Stats
from ranking.evaluation.experiment_report import ExperimentReport
from ranking.evaluation.timeline import Quality
from streams.monitor.figures import Figures
from streams.monitor.traffic import LATENCY_BOUNDS_MS, TrafficFigures


def exposition(stats: Stats) -> bytes:
    metrics = [*_health(stats.service.ready, stats.service.problems), *_service(stats)]
    if (figures := stats.figures) and stats.running["monitor"]:
        metrics += [*_monitor(stats, figures), *_quality(figures.quality), _latency(figures.traffic)]
        metrics += _experiment(figures.experiment)
    return generate_latest(_Metrics(metrics))


def exposition_without_kafka(likely_cause: Problem | None) -> bytes:
    problems = filter(None, [Problem("kafka_unavailable", ""), likely_cause])
    return generate_latest(_Metrics(list(_health(False, list(problems)))))


class _Metrics(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics


def _health(ready: bool, problems: list[Problem]) -> Iterator[Metric]:
    yield _gauge("ready", "1 while the intake runs and every shard has a worker.", ready)
    kinds = {problem.kind for problem in problems}
    yield _by("kind", "problem", "1 while `status` names such a problem.", {k: k in kinds for k in PROBLEM_KINDS})


def _service(stats: Stats) -> Iterator[Metric]:
    service = stats.service
    yield _gauge("workers", "Workers that own shards.", service.workers)
    yield _by("role", "role_up", "1 while the role reports.", dict(stats.running))
    yield _gauge("lag_events", "Input messages not yet handled.", service.lag)
    yield _gauge("trainer_lag_events", "Input messages that the trainer has not taken in.", service.trainer_lag)
    yield _gauge(
        "model_version", "The version that every worker has; 0 while one has none.", service.model_version or 0
    )
    yield _gauge("announced_model_version", "The version that they should have.", stats.announced_version)
    yield _gauge("embedder_backlog_articles", "Articles that wait for their vectors.", stats.embedder_backlog)
    yield _counter("empty_lists", "Pageviews that got a list without items.", service.empty_lists)
    yield _counted_by("reason", "refused_writes", "Writes over HTTP that were refused.", service.refused)
    yield _counted_by("outcome", "widget", "The widget's pages, and its refused requests.", service.widget)


def _monitor(stats: Stats, figures: Figures) -> Iterator[Metric]:
    version = stats.service.model_version or stats.announced_version
    live = next((model for model in stats.models if model.version == version), None)
    age_s = (figures.event_ms - live.trained_through_ms) / 1000 if live and figures.event_ms else None
    yield _gauge("model_age_seconds", "Event time since the last pageview that the live model learned from.", age_s)
    yield _counter("lists", "Lists on the recommendations topic.", sum(figures.traffic.latency_counts))
    yield _counter("missing_lists", "Pageviews that got no list.", stats.missing_lists or 0)
    yield _counter("sampled_lists", "Lists whose strategy was checked.", figures.sampled_lists)
    yield _counter("sampled_fallbacks", "Checked lists that fell back to live signals.", figures.sampled_fallbacks)
    yield _counter("dead_letters", "Messages that were refused.", figures.dead_letters)


def _quality(quality: Quality) -> Iterator[Metric]:
    yield _counter("questions", "Lists that were followed by a next read.", quality.overall.questions)
    yield _by("list", "recall", "Recall@10 of about the last 2,000 questions.", quality.recent.recall)
    yield _by("list", "mrr", "MRR@10 of about the last 2,000 questions.", quality.recent.mrr)
    latest = {name: curve[-1] for name, curve in quality.coverage.items() if curve}
    yield _by("list", "coverage", "Of the articles lately read next, the share that were in any list.", latest)


def _latency(traffic: TrafficFigures) -> Metric:
    bounds = [*(str(bound_ms / 1000) for bound_ms in LATENCY_BOUNDS_MS), "+Inf"]
    return HistogramMetricFamily(
        "nextread_list_latency_seconds",
        "From a pageview's arrival in Kafka to its list.",
        buckets=list(zip(bounds, accumulate(traffic.latency_counts), strict=True)),
        sum_value=traffic.latency_sum_ms / 1000,
    )


def _experiment(report: ExperimentReport) -> Iterator[Metric]:
    yield _gauge("experiment_uneven", "1 if the groups' sizes are too far from their shares.", report.overall.uneven)
    for name in ("readers", "impressions", "clicks"):
        counts = {result.group: getattr(result, name) for result in report.overall.groups}
        yield _counted_by("group", f"experiment_{name}", f"The {name} of each group.", counts)


def _gauge(name: str, meaning: str, value: float | None) -> Metric:
    return GaugeMetricFamily(f"nextread_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"nextread_{name}", meaning, value)


def _counted_by(label: str, name: str, meaning: str, counts: dict[str, int]) -> Metric:
    counter = CounterMetricFamily(f"nextread_{name}", meaning, labels=[label])
    for key, count in counts.items():
        counter.add_metric([key], count)
    return counter


def _by(label: str, name: str, meaning: str, values: dict[str, float | None]) -> Metric:
    gauge = GaugeMetricFamily(f"nextread_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            gauge.add_metric([key], value)
    return gauge
