"""The live ranking code on a log, in one process, with retraining on the way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from messages.errors import UserError
from messages.events import Event
from messages.recommendations import Recommendation
from replay.own_lists import OwnLists
from replay.scoreboard import Scoreboard
from serving.recommender import BATCH_SIZE
from training.learner import Learner


def evenly_chunked(chunks: Iterable[Sequence[Event]]) -> Iterator[list[Event]]:
    """Batches then depend on the events alone, and not on how the files were cut."""
    events = chain.from_iterable(chunks)
    return iter(lambda: list(islice(events, 16 * BATCH_SIZE)), [])


def backtest(
    chunks: Iterable[Sequence[Event]],
    learner: Learner,
    from_ms: int,
    on_lists: Callable[[list[Recommendation]], object] | None,
    own: Mapping[str, OwnLists] = {},
) -> Scoreboard:
    """Hands on the lists for pageviews from `from_ms` on, and returns every strategy's figures for them."""
    recommender = learner.recommender
    scoreboard = Scoreboard(recommender.engine.catalogue, from_ms, own)
    for chunk in evenly_chunked(chunks):
        for scored in learner.follow(chunk):
            if problems := recommender.engine.problems:
                raise UserError(problems[0].cause)
            scoreboard.add(scored)
            if on_lists and any(view.timestamp_ms >= from_ms for view in scored.candidates.pageviews):
                on_lists([message for message in recommender.lists(scored) if message.timestamp_ms >= from_ms])
    return scoreboard
