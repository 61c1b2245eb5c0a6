"""From scored candidates to messages: each reader's group and strategy, the rules, and the reasons."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from messages.experiments import EXISTING, ExperimentSettings, Group
from messages.placements import ListSettings
from messages.recommendations import REASONS, Item, Recommendation, Strategy, recommendation
from ranking.arrays import Floats, Rows
from ranking.candidates import Candidates
from ranking.engine import Engine
from ranking.reasons import Explained, explain
from ranking.rules.arrangement import arrange
from ranking.rules.goals import with_goals
from ranking.state.clock import HOUR_MS
from ranking.strategies import ModelScores, scores_by


class Scored(NamedTuple):
    candidates: Candidates
    model: ModelScores | None


class Policy(NamedTuple):
    lists: ListSettings = ListSettings()
    experiment: ExperimentSettings = ExperimentSettings()


def compose(
    engine: Engine, scored: Scored, strategy: Strategy, policy: Policy, lengths: Rows, promotes: bool = True
) -> list[Recommendation]:
    candidates, model = scored
    groups = _groups(candidates, policy.experiment)
    scores, used = _scores(scored, strategy, groups)
    if promotes:
        goals = [(group and group.goal) or policy.lists.goal for group in groups]
        scores = with_goals(scores, goals, candidates, engine.conversions)
    draft = arrange(engine, candidates, scores, lengths, policy.lists, promotes)
    items = _items(engine.catalogue.ids, explain(candidates, model, used, draft, policy.lists.new_for_hours * HOUR_MS))
    version = model.version if model else None
    messages = [
        recommendation(view, name, version, listed)
        for view, name, listed in zip(candidates.pageviews, used, items, strict=True)
    ]
    for message, group in zip(messages, groups, strict=True):
        if group:
            message.group = group.name
            if group.strategy == EXISTING:
                message.strategy, message.items = EXISTING, []
    return messages


def _groups(candidates: Candidates, experiment: ExperimentSettings) -> list[Group | None]:
    if not experiment.groups:
        return [None] * len(candidates.pageviews)
    records = candidates.requests.records
    return [
        experiment.group_of_list(view.user_id, reads) if view.user_id else None
        for view, reads in zip(candidates.pageviews, (records["end"] - records["start"]).tolist(), strict=True)
    ]


def _scores(scored: Scored, usual: Strategy, groups: list[Group | None]) -> tuple[Floats, list[Strategy]]:
    scores, used = scores_by(usual, *scored)
    wanted = [group.strategy if group and group.strategy != "existing" else usual for group in groups]
    for strategy in set(wanted) - {usual}:
        other_scores, other_used = scores_by(strategy, *scored)
        takes = [name == strategy for name in wanted]
        scores = np.where(np.array(takes)[:, None], other_scores, scores)
        used = [other if take else name for take, other, name in zip(takes, other_used, used, strict=True)]
    return scores, used


def _items(ids: list[str], explained: Explained) -> list[list[Item]]:
    ends, articles, scores, reasons, because = explained
    items = [
        *map(
            Item,
            [ids[row] for row in articles.tolist()],
            scores.astype(np.float64).round(3).tolist(),
            [REASONS[reason] for reason in reasons.tolist()],
            [ids[row] if row else None for row in because.tolist()],
            strict=True,
        )
    ]
    return [items[start:end] for start, end in pairwise([0, *ends.tolist()])]
