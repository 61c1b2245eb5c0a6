"""What each group of signals adds to the ranker: `python -m benchmarks.ablation FOLDER TIME`.

One backtest gathers every list as it stood. A ranker is then trained once for each row, from nothing, on the lists
before TIME without that row's inputs, and tested on those after. The candidates are the same in every row.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.trained_once import ranks_after
from messages.events import Pageview
from messages.parsing.settings import InputSettings
from ranking.evaluation.questions import OpenQuestions
from ranking.features.audience import Audience
from ranking.features.co_reading import CoReading
from ranking.features.engagement import Engagement
from ranking.features.freshness import Freshness
from ranking.features.id_vectors import IdVectors
from ranking.features.page_order import PageOrder
from ranking.features.popularity import Popularity
from ranking.features.skips import Skips
from ranking.features.taste import Taste
from ranking.features.text import TEXT_FEATURES
from ranking.features.transitions import Transitions
from ranking.sources import links
from ranking.sources.protocol import LIST_LENGTH
from replay.backtest import evenly_chunked
from replay.log import open_log, parse_time
from serving.models.versions import ModelFolder
from training.learner import Learner
from training.networks.fitting import use_threads
from training.settings import TrainingSettings

_EPOCHS = 4
_FEW_CLICKS = 5
_BEHAVIOUR = {
    "id vectors": IdVectors.features,
    "lift": CoReading.features,
    "audience and reading time": (*Audience.features, *Engagement.features),
    "transitions by situation": Transitions.features,
}
_WITHOUT: dict[str, Iterable[str]] = {
    "nothing": (),
    "all text": TEXT_FEATURES,
    "MARS": ("mars",),
    "the sequence model's prediction": ("sequence",),
    **_BEHAVIOUR,
    "those four together": [name for names in _BEHAVIOUR.values() for name in names],
    "page order": PageOrder.features,
    "categories": Taste.features,
    "transitions and co-reading": links.Links.features,
    "popularity": ("portal_reads", *Popularity.features),
    "freshness and skips": (*Freshness.features, *Skips.features),
}


def questions(pageviews: list[Pageview], from_ms: int) -> dict[int, bool]:
    """For each pageview that answers a question asked from `from_ms` on: whether its article had few clicks."""
    asked: OpenQuestions[bool] = OpenQuestions()
    read: set[tuple[str, str]] = set()
    clicks: Counter[str] = Counter()
    found = {}
    for number, view in enumerate(pageviews):
        if asked.advance(view, (view.user_id, view.article_id) not in read, view.timestamp_ms >= from_ms):
            found[number] = clicks[view.article_id] < _FEW_CLICKS
        read.add((view.user_id, view.article_id))
        clicks[view.article_id] += 1
    return found


def main(folder: Path, from_ms: int) -> None:
    use_threads(spare=1)
    with open_log([str(folder / "pageviews.parquet")], [str(folder / "articles.parquet")], InputSettings()) as log:
        events = [event for chunk in log.events() for event in chunk]
    pageviews = [event for event in events if isinstance(event, Pageview)]
    settings = TrainingSettings()
    with tempfile.TemporaryDirectory() as models:
        roomy = replace(settings, ranker=replace(settings.ranker, examples=len(pageviews)))
        learner = Learner(roomy, "fused", ModelFolder(Path(models)), lambda *_: None)
        for chunk in evenly_chunked([events]):
            learner.take_in(chunk)
    records = learner.state.examples.records[: learner.state.examples.total]
    asked = questions(pageviews, from_ms)
    learning, test = records[records["number"] < min(asked)], records[np.isin(records["number"], list(asked))]
    is_cold = np.array([asked[number] for number in test["number"].tolist()])
    print(f"{len(asked):,} questions, {sum(asked.values()):,} on articles with fewer than {_FEW_CLICKS} clicks\n")
    print("| without | Recall@10 | MRR@10 | few clicks: Recall@10 | MRR@10 |\n|---|---|---|---|---|")
    for row, names in _WITHOUT.items():
        ranks = ranks_after(learning, test, _EPOCHS, tuple(names))
        hits = ranks <= LIST_LENGTH
        groups = (slice(None), len(asked)), (is_cold, sum(asked.values()))
        figures = [gain[members].sum() / count for members, count in groups for gain in (hits, hits / ranks)]
        print(f"| {row} | {' | '.join(f'{figure:.4f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), parse_time(sys.argv[2], "UTC"))
