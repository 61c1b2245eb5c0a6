"""Whether retraining wears the ranker out: `python -m benchmarks.decay`.

The lists that were served in a log's last quarter are held against a ranker trained once, afresh, on the first three.
Texts are left out, so that a run takes a moment. Only questions whose answer was a candidate count.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.trained_once import ranks_after
from benchmarks.workload import Input, pageviews_in
from messages.events import Article, stable_key
from messages.parsing.settings import InputSettings
from ranking.evaluation.intervals import Ratio
from ranking.evaluation.metrics import MISS, gains
from ranking.sources.protocol import LIST_LENGTH
from replay.log import open_log
from replay.newsroom import generate
from serving.models.versions import ModelFolder
from training.learner import Learner
from training.networks.fitting import use_threads
from training.settings import RankerSettings, TrainingSettings

_PASSES = 12


class Comparison(NamedTuple):
    runs: int
    follow_share: float  # of the last quarter's lists
    retrained: dict[str, np.ndarray]  # by measure, for each question
    once: dict[str, np.ndarray]

    def lead(self, measure: str) -> Ratio:
        differences = self.retrained[measure] - self.once[measure]
        return Ratio(differences, np.ones(len(differences)))


def slow_site(days: float, seed: int = 1) -> list[Input]:
    """About 150 pageviews a day."""
    return generate(seed, days, readers=23, articles_per_day=45).events()


def compare(events: list[Input], every_hours: float = 24) -> Comparison:
    events = [replace(e, title=None, teaser=None, body=None) if isinstance(e, Article) else e for e in events]
    pageviews, ranked = len(pageviews_in(events)), []
    settings = TrainingSettings(every_hours=every_hours, ranker=RankerSettings(examples=max(pageviews, 1000)))
    with tempfile.TemporaryDirectory() as models:
        learner = Learner(settings, "fused", ModelFolder(Path(models)), lambda *_: None)
        for candidates, model in learner.follow(events):
            ranked += [model is not None and model.fused is not None] * len(candidates.places)
    records, split = learner.state.examples.records[: learner.state.examples.total], pageviews * 3 // 4
    test = records[records["number"] >= split]
    once = ranks_after(records[records["number"] < split], test, _PASSES)
    once[once > LIST_LENGTH] = MISS
    return Comparison(learner.runs, 1 - float(np.mean(ranked[split:])), gains(test["served_rank"]), gains(once))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.decay", description=__doc__)
    parser.add_argument("--log", type=Path, metavar="FOLDER", help="else a generated year at 150 pageviews a day")
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="keeps one reader in N")
    parser.add_argument("--every-hours", type=float, default=24, metavar="HOURS")
    options = parser.parse_args()
    use_threads(spare=1)
    if options.log:
        files = [str(options.log / "pageviews.parquet")], [str(options.log / "articles.parquet")]
        with open_log(*files, InputSettings()) as log:
            events = [event for chunk in log.events() for event in chunk]
    else:
        events = slow_site(365)
    events = [e for e in events if isinstance(e, Article) or stable_key(e.user_id) % options.one_in == 0]
    found = compare(events, options.every_hours)
    print(f"{len(pageviews_in(events)):,} pageviews, {found.runs} runs, {found.follow_share:.1%} of lists by `follow`")
    for measure in ("recall", "mrr"):
        figures = f"{found.retrained[measure].mean():.4f} retrained, {found.once[measure].mean():.4f} trained once"
        print(f"{measure}: {figures}; the 95% margin of the difference is {found.lead(measure).margin():.4f}")


if __name__ == "__main__":
    main()
