"""`nextread.backtest`, for notebooks and for the command alike."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

from messages.errors import UserError
from messages.parsing.times import parse_time
from messages.recommendations import Recommendation
from nextread.output import output_file
from nextread.progress import counted, fetch_encoder_for, read_log, training_bar
from nextread.runtime import import_tensorflow
from nextread.settings import Settings, load_settings, with_overrides
from nextread.terminal import progress_bars
from replay.counts import LogCounts

if TYPE_CHECKING:
    from replay.goal_scores import GoalResult
    from replay.scoreboard import Lead

_TEXT = pa.string()
_ITEM = pa.struct([("article_id", _TEXT), ("score", pa.float64()), ("reason", _TEXT), ("because", _TEXT)])
_LISTS = pa.schema(
    [
        *((name, _TEXT) for name in ("recommendation_id", "user_id", "article_id")),
        ("timestamp_ms", pa.int64()),
        ("strategy", _TEXT),
        ("model_version", pa.int64()),
        ("items", pa.list_(_ITEM)),
        ("group", _TEXT),
    ]
)
_SCORES = pa.schema(
    [("strategy", _TEXT), ("group", _TEXT), ("questions", pa.int64())]
    + [(f"{measure}{end}", pa.float64()) for measure in ("recall", "mrr", "ndcg") for end in ("", "_margin")]
    + [("coverage", pa.float64()), ("note", _TEXT)]
)


@dataclass(frozen=True, repr=False)
class BacktestResult:
    lists: pa.Table
    figures: dict[str, Any]  # by strategy, then by group of questions
    leads: dict[str, Lead]  # by measure
    log: LogCounts
    model_version: int | None
    orders: pa.Table
    goals: dict[str, GoalResult]
    one_reader_in: int = 1  # was scored, on the busiest day

    @property
    def scores(self) -> pa.Table:
        rows = [
            {"strategy": name, "group": group, "coverage": groups["coverage"] if group == "all" else None} | figures
            for name, groups in self.figures.items()
            for group, figures in groups.items()
            if group != "coverage"
        ]
        return pa.Table.from_pylist(rows, _SCORES)


def backtest(
    pageviews: object,
    articles: object = (),
    *,
    start: str | date | None = None,
    strategy: str | None = None,
    compare: Mapping[str, object] | None = None,
    features: Sequence[type] = (),
    settings: Mapping[str, Any] | Settings | None = None,
    on_lists: Callable[[list[Recommendation]], object] | bool = True,
    impressions: object = (),
    conversions: object = (),
    on_orders: Callable[[list[Recommendation]], object] | bool = True,
    report: str | os.PathLike[str] | None = None,
) -> BacktestResult:
    """Runs the live ranking code on a log, with retraining on the way, and scores every strategy.

    `pageviews` and `articles` are paths, or tables that Arrow can read. Without `articles`, each page that is read
    is one. Pageviews before `start` only warm and train.
    `compare` holds lists of your own by name, `features` are classes of your own, and `settings` override the settings
    file. The result's `lists` stay empty if `on_lists` is False, or a function that takes each batch of them.
    `orders` and `on_orders` are the same for the pages that `impressions` showed.
    `report` is where to save the HTML report.
    """
    chosen = settings if isinstance(settings, Settings) else with_overrides(load_settings(), settings or {})
    if strategy:
        chosen = with_overrides(chosen, {"service": {"strategy": strategy}})
    from_ms = parse_time(str(start), chosen.input.timezone) if start else 0
    lists, orders = _Kept(), _Kept()

    with ExitStack() as stack:
        from nextread.report.samples import Samples
        from ranking.strategies import STRATEGIES
        from replay.own_lists import OwnLists

        page, samples = stack.enter_context(output_file(Path(report) if report else None)), Samples()
        if taken := set(compare or ()) & set(STRATEGIES):
            raise UserError(f"{taken.pop()} is one of nextread's strategies: give your lists another name")
        activity = _source(impressions), _source(conversions)
        log = stack.enter_context(read_log(source := _source(pageviews), _source(articles), chosen.input, *activity))
        own = {name: OwnLists(name, _source(given), chosen.input, log.pages) for name, given in (compare or {}).items()}
        fetch_encoder_for(log, chosen.training.text)
        import_tensorflow()
        from nextread.report.comparison import comparison_of_backtest
        from nextread.report.page import report_page
        from replay.backtest import backtest as run
        from serving.composer import Policy
        from serving.models.versions import ModelFolder
        from training.learner import Learner, LearnerState
        from training.pages import PageOrders

        bars, used = stack.enter_context(progress_bars()), chosen.service.strategy
        models = ModelFolder(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nextread-"))))
        state = LearnerState(chosen.training, used, features)
        learner = Learner(chosen.training, used, models, training_bar(bars), state=state)
        learner.recommender.policy = Policy(chosen.lists, chosen.experiment)
        chunks = counted(log.events_to_learn_from(), bars, "Backtesting", log.event_count)
        if take := orders.unless(on_orders):
            learner.orders = PageOrders(from_ms, take, chosen.resolved_placements())
        takers = list(filter(None, [lists.unless(on_lists), samples.add if page else None]))
        needs_everyone = bool(on_lists or own or learner.orders)
        scoreboard, goals, one_in = run(chunks, learner, from_ms, takers, own, needs_everyone)
        if unmatched := [name for name in own if not own[name].matched]:
            raise UserError(f"No list of {unmatched[0]} is for a tested pageview: check their ids, times and time zone")
        figures, leads = scoreboard.report(), scoreboard.leads(used)
        if page:
            comparison = comparison_of_backtest(used, figures, leads.get("recall"), scoreboard.quality(), one_in)
            page.write(report_page(comparison, samples, models.manifests(), log, source, from_ms))
    version = learner.recommender.switch.version
    return BacktestResult(lists.table(), figures, leads, log.counts, version, orders.table(), goals.report(), one_in)


class _Kept:
    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []

    def unless(self, taker: Callable[[list[Recommendation]], object] | bool) -> Callable[..., object] | None:
        return self._keep if taker is True else taker or None

    def table(self) -> pa.Table:
        return pa.Table.from_batches(self._batches, _LISTS)

    def _keep(self, messages: list[Recommendation]) -> None:
        self._batches.append(pa.RecordBatch.from_pylist(msgspec.to_builtins(messages), _LISTS))


def _source(given: object) -> list[str] | pa.Table:
    paths: Sequence[Any] = given if isinstance(given, list | tuple) else [given]
    return (
        [os.fspath(path) for path in paths] if all(isinstance(p, str | os.PathLike) for p in paths) else _table(given)
    )


def _table(given: object) -> pa.Table:
    try:
        return pa.table(given)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise UserError(f"Give paths, or a table that Arrow can read. This {type(given).__name__}: {error}") from error
