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
from nextread.cli.results import output_file, print_table
from nextread.cli.service_options import FromOption, OutOption, ReportOption, StrategyOption
from nextread.settings import load_settings

_NAMED_FILE = "NAME=FILE"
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
        return
    own = result.figures[strategy]["all"]
    headline = {"questions": own["questions"], "recall@10": own.get("recall"), "mrr@10": own.get("mrr")}
    details = {"model_version": result.model_version, "seconds": round(time.monotonic() - began_s, 1)}
    print_json({"strategy": strategy, **headline, **details, "strategies": result.figures, "log": result.log})


def _print_comparison(strategies: dict[str, Any]) -> None:
    from replay.scoreboard import GROUPS

    rows = []
    for group in GROUPS:
        questions = strategies["fused"][group]["questions"]
        rows.append([f"{group.replace('_', ' ')}: {questions:,}"])
        for name, figures in strategies.items() if questions else ():
            measures = (
                f"{figures[group][m]:.3f} ±{figures[group][f'{m}_margin']:.3f}" for m in ("recall", "mrr", "ndcg")
            )
            rows.append([f"  {name}", *measures, f"{figures['coverage']:.0%}" if group == "all" else ""])
    header = ["questions", "Recall@10", "MRR@10", "nDCG@10", "coverage"]
    print_table("Strategies, with 95% confidence intervals", header, rows)
