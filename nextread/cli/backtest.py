"""`nextread backtest`"""

import time
from typing import Annotated, Any

import typer
from msgspec.structs import replace

from messages.parsing.columns import InputSettings
from messages.recommendations import encode_lines
from nextread.cli.log_options import (
    ArticlesOption,
    JsonOption,
    PageviewsOption,
    named_values,
    print_counts,
    print_json,
    with_input_options,
)
from nextread.cli.results import output_file, print_table, results
from nextread.cli.service_options import FromOption, OutOption, ReportOption, StrategyOption
from nextread.settings import load_settings

_NAMED_FILE = "NAME=FILE"
_MEASURES = {"recall": "Recall@10", "mrr": "MRR@10", "ndcg": "nDCG@10"}
CompareOption = Annotated[
    list[str] | None,
    typer.Option(metavar=_NAMED_FILE, help="Score lists of your own too, from JSON Lines or Parquet. May be repeated."),
]


@with_input_options
def backtest(
    inputs: InputSettings,
    pageviews: PageviewsOption,
    articles: ArticlesOption,
    start: FromOption = None,
    out: OutOption = None,
    report_path: ReportOption = None,
    strategy: StrategyOption = None,
    compare: CompareOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live ranking code on a log in one process, and compare the strategies."""
    from nextread import api

    settings, began_s = replace(load_settings(), input=inputs), time.monotonic()
    strategy = strategy or settings.service.strategy
    with output_file(out) as file, output_file(report_path) as page:
        result = api.backtest(
            pageviews,
            articles,
            start=start,
            strategy=strategy,
            compare=named_values("--compare", compare, _NAMED_FILE),
            settings=settings,
            on_lists=(lambda lists: file.write(encode_lines(lists))) if file else False,
        )
        if page:
            from nextread.web.dashboard.page import report_page

            page.write(report_page(result.charts))

    print_counts(result.log)
    if not as_json:
        _print_comparison(result.figures)
        for measure, lead in result.leads.items():
            results.print(
                f"{_MEASURES[measure]}: {strategy} is {lead.value:+.3f} ±{lead.margin:.3f} against {lead.over}"
            )
        return
    own = result.figures[strategy]["all"]
    headline = {"questions": own["questions"], "recall@10": own.get("recall"), "mrr@10": own.get("mrr")}
    details = {
        "leads": result.leads,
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


def _cells(figures: dict[str, Any]) -> list[str]:
    if "note" in figures:
        return [figures["note"]] * len(_MEASURES)
    margins = (figures[f"{measure}_margin"] for measure in _MEASURES)
    return [
        f"{figures[measure]:.3f}" + ("" if margin is None else f" ±{margin:.3f}")
        for measure, margin in zip(_MEASURES, margins, strict=True)
    ]
