"""`nextread backtest`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from msgspec.structs import replace

from messages.errors import UserError
from messages.parsing.settings import InputSettings
from messages.recommendations import encode_lines
from nextread.cli.log_options import (
    ArticlesOption,
    ConversionsOption,
    ImpressionsOption,
    JsonOption,
    PageviewsOption,
    named_values,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.results import print_table, results, with_margin
from nextread.cli.service_options import FromOption, OutOption, ReportOption, StrategyOption
from nextread.output import output_file
from nextread.settings import load_settings

if TYPE_CHECKING:
    from replay.goal_scores import GoalResult

_NAMED_FILE = "NAME=FILE"
_MEASURES = {"recall": "Recall@10", "mrr": "MRR@10", "ndcg": "nDCG@10"}
_OF_GOALS = {
    "recall": ("Recall@10", 1, ".4f"),
    "seconds_per_hit": ("seconds a hit", 1, ".1f"),
    "seconds_per_list": ("seconds a list", 1, ".1f"),
    "conversions_per_list": ("conversions in 1,000 lists", 1000, ".2f"),
}
OrdersOption = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Write an order for each impression to this file, one a line.")
]
CompareOption = Annotated[
    list[str] | None,
    typer.Option(metavar=_NAMED_FILE, help="Score lists of your own too, from JSON Lines or Parquet. May be repeated."),
]


@with_input_options
def backtest(
    inputs: InputSettings,
    pageviews: PageviewsOption,
    articles: ArticlesOption = [],  # noqa: B006
    impressions: ImpressionsOption = [],  # noqa: B006 - Typer copies it
    conversions: ConversionsOption = [],  # noqa: B006
    start: FromOption = None,
    out: OutOption = None,
    orders: OrdersOption = None,
    report_path: ReportOption = None,
    strategy: StrategyOption = None,
    compare: CompareOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live ranking code on a log in one process, and compare the strategies."""
    from nextread import api

    settings, began_s = replace(load_settings(), input=inputs), time.monotonic()
    strategy = strategy or settings.service.strategy
    if orders and not impressions:
        raise UserError("--orders needs --impressions")
    with output_file(out) as file, output_file(orders) as ordered:
        result = api.backtest(
            pageviews,
            articles,
            start=start,
            strategy=strategy,
            compare=named_values("--compare", compare, _NAMED_FILE),
            settings=settings,
            on_lists=(lambda lists: file.write(encode_lines(lists))) if file else False,
            impressions=impressions,
            conversions=conversions,
            on_orders=(lambda lists: ordered.write(encode_lines(lists))) if ordered else False,
            report=report_path,
        )

    print_counts(result.log)
    if not as_json:
        _print_comparison(result.figures)
        if result.one_reader_in > 1:
            results.print(
                f"On the busiest days one reader in {result.one_reader_in} was scored. --out scores everyone."
            )
        for measure, lead in result.leads.items():
            results.print(
                f"{_MEASURES[measure]}: {strategy} is {lead.value:+.3f} ±{lead.margin:.3f} against {lead.over}"
            )
        if len(result.goals) > 1:
            _print_goals(result.goals)
        return
    own = result.figures[strategy]["all"]
    headline = {"questions": own["questions"], "recall@10": own.get("recall"), "mrr@10": own.get("mrr")}
    details = {
        "leads": result.leads,
        "goals": result.goals,
        "one_reader_in": result.one_reader_in,
        "model_version": result.model_version,
        "seconds": round(time.monotonic() - began_s, 1),
    }
    print_json({"strategy": strategy, **headline, **details, "strategies": result.figures, "log": result.log})


def _print_comparison(strategies: dict[str, Any]) -> None:
    from replay.scoreboard import GROUPS

    rows = []
    for group in GROUPS:
        questions = strategies["fused"][group]["questions"]
        rows.append([f"{group.replace('_', ' ')}: {questions:,}"])
        for name, figures in strategies.items() if questions else ():
            coverage = figures["coverage"] if group == "all" else None
            rows.append([f"  {name}", *_cells(figures[group]), "" if coverage is None else f"{coverage:.0%}"])
    header = ["questions", *_MEASURES.values(), "coverage"]
    print_table("Strategies, with 95% confidence intervals", header, rows)


def _print_goals(goals: dict[str, GoalResult]) -> None:
    rows, names = [], list(goals["clicks"].measures)
    for goal, result in goals.items():
        for label, intervals, sign in ((goal, result.measures, ""), ("  vs clicks", result.differences, "+")):
            if intervals:
                rows.append([label, *(with_margin(intervals[name], *_OF_GOALS[name][1:], sign) for name in names)])
    print_table("\nWhat the hits were worth", ["goal", *(_OF_GOALS[name][0] for name in names)], rows)


def _cells(figures: dict[str, Any]) -> list[str]:
    if "note" in figures:
        return [figures["note"]] * len(_MEASURES)
    margins = (figures[f"{measure}_margin"] for measure in _MEASURES)
    return [
        f"{figures[measure]:.3f}" + ("" if margin is None else f" ±{margin:.3f}")
        for measure, margin in zip(_MEASURES, margins, strict=True)
    ]
