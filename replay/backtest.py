"""The live ranking code on a log, in one process, with retraining on the way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby, islice
from typing import NamedTuple, cast

from messages.errors import UserError
from messages.events import Conversion, Event
from messages.recommendations import Recommendation
from replay.goal_scores import GoalScores
from replay.own_lists import OwnLists
from replay.scoreboard import Scoreboard
from serving.recommender import BATCH_SIZE
from training.learner import Learner


def evenly_chunked(chunks: Iterable[Sequence[Event]]) -> Iterator[list[Event]]:
    """Batches then depend on the events alone, and not on how the files were cut."""
    events = chain.from_iterable(chunks)
    return iter(lambda: list(islice(events, 16 * BATCH_SIZE)), [])


OnLists = Callable[[list[Recommendation]], object]


class Backtest(NamedTuple):
    scoreboard: Scoreboard
    goals: GoalScores
    one_reader_in: int  # was scored, at the fewest


def backtest(
    chunks: Iterable[Sequence[Event]],
    learner: Learner,
    from_ms: int,
    takers: Sequence[OnLists],
    own: Mapping[str, OwnLists] = {},
    everyone: bool = True,
) -> Backtest:
    """Hands `takers` the lists for pageviews from `from_ms` on, and returns their figures.

    Unless it is for `everyone`, a busy site's lists are only for the sample of readers that the models learn from.
    """
    recommender, engine = learner.recommender, learner.recommender.engine
    scoreboard = Scoreboard(engine.catalogue, from_ms, own)
    goals = GoalScores(recommender.strategy, engine.conversions, from_ms)
    one_in = 1
    for chunk in evenly_chunked(chunks):
        for is_conversion, alike in groupby(chunk, lambda event: type(event) is Conversion):
            events = list(alike)
            for conversion in events if is_conversion else ():
                goals.convert(cast(Conversion, conversion))
            for scored in learner.follow(events, everyone):
                if problems := engine.problems:
                    raise UserError(problems[0].cause)
                scoreboard.add(scored)
                goals.add(scored)
                if takers and any(view.timestamp_ms >= from_ms for view in scored.candidates.pageviews):
                    lists = [message for message in recommender.lists(scored) if message.timestamp_ms >= from_ms]
                    for take in takers:
                        take(lists)
        one_in = 1 if everyone else max(one_in, learner.state.sample.one_in)
    return Backtest(scoreboard, goals, one_in)
