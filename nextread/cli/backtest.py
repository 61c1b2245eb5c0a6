"""`nextread backtest`"""

import tempfile
import time
from pathlib import Path
from typing import Any

from messages.parsing.columns import InputSettings
from messages.parsing.times import parse_time
from nextread.cli.log_options import (
    ArticlesOption,
    JsonOption,
    PageviewsOption,
    print_counts,
    print_json,
    read_log,
    with_input_options,
)
from nextread.cli.results import counted, fetch_encoder_for, output_file, print_table, training_bar
from nextread.cli.service_options import FromOption, OutOption, ReportOption, StrategyOption
from nextread.cli.terminal import progress_bars
from nextread.runtime import import_tensorflow
from nextread.settings import load_settings


@with_input_options
def backtest(
    inputs: InputSettings,
    pageviews: PageviewsOption,
    articles: ArticlesOption,
    start: FromOption = None,
    out: OutOption = None,
    report_path: ReportOption = None,
    strategy: StrategyOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the live ranking code on a log in one process, and compare the strategies."""
    settings = load_settings()
    strategy = strategy or settings.service.strategy
    from_ms = parse_time(start, inputs.timezone) if start else 0
    began_s = time.monotonic()

    with output_file(out) as file, output_file(report_path) as page, read_log(pageviews, articles, inputs) as log:
        fetch_encoder_for(log, settings.training.text)
        import_tensorflow()
        from nextread.web.dashboard.page import Report, report_page
        from nextread.web.dashboard.stats import model_versions
        from replay.backtest import backtest as run_backtest
        from serving.composer import Policy
        from serving.models.versions import ModelFolder
        from training.learner import Learner
        from training.networks.fitting import use_threads

        use_threads()
        with tempfile.TemporaryDirectory(prefix="nextread-") as folder, progress_bars() as bars:
            chunks = counted(log.events(), bars, "Backtesting", log.pageview_count + log.article_count)
            models = ModelFolder(Path(folder))
            learner = Learner(settings.training, strategy, models, training_bar(bars))
            learner.recommender.policy = Policy(settings.lists, settings.experiment)
            scoreboard = run_backtest(chunks, learner, from_ms, file)
            if page:
                quality = scoreboard.timeline.quality()
                page.write(report_page(Report(f"Backtest of {strategy}", strategy, quality, model_versions(models))))

    strategies = scoreboard.report()
    print_counts(log.counts)
    if not as_json:
        _print_comparison(strategies)
        return
    own = strategies[strategy]["all"]
    headline = {"questions": own["questions"], "recall@10": own.get("recall"), "mrr@10": own.get("mrr")}
    details = {"model_version": learner.recommender.switch.version, "seconds": round(time.monotonic() - began_s, 1)}
    print_json({"strategy": strategy, **headline, **details, "strategies": strategies, "log": log.counts})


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
