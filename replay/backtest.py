"""The live ranking code on a log, in one process, with retraining on the way."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import BinaryIO

from messages.events import Event
from messages.recommendations import encode
from replay.scoreboard import Scoreboard
from serving.recommender import BATCH_SIZE
from training.learner import Learner


def evenly_chunked(chunks: Iterable[Sequence[Event]]) -> Iterator[list[Event]]:
    """Batches then depend on the events alone, and not on how the files were cut."""
    events = chain.from_iterable(chunks)
    return iter(lambda: list(islice(events, 16 * BATCH_SIZE)), [])


def backtest(chunks: Iterable[Sequence[Event]], learner: Learner, from_ms: int, out: BinaryIO | None) -> Scoreboard:
    """Writes the lists for pageviews from `from_ms` on, and returns every strategy's figures for them."""
    recommender = learner.recommender
    scoreboard = Scoreboard(recommender.engine.catalogue, from_ms)
    for chunk in evenly_chunked(chunks):
        for scored in learner.follow(chunk):
            scoreboard.add(scored)
            if out and any(view.timestamp_ms >= from_ms for view in scored.candidates.pageviews):
                messages = recommender.lists(scored)
                out.writelines(encode(message) + b"\n" for message in messages if message.timestamp_ms >= from_ms)
    return scoreboard
