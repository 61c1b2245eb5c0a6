"""How well each strategy foresaw what readers read next."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np

from messages.events import stable_key
from ranking.arrays import Longs, Rows, grown
from ranking.evaluation.intervals import Ratio, difference, interval
from ranking.evaluation.metrics import gains
from ranking.evaluation.questions import OpenQuestions
from ranking.evaluation.timeline import Quality, Timeline
from ranking.sources.protocol import LIST_LENGTH
from ranking.state.catalogue import Catalogue
from ranking.state.clock import HOUR_MS
from ranking.strategies import STRATEGIES, TEXT_STRATEGIES, Ranked, rank
from replay.own_lists import OwnLists
from serving.recommender import Scored, chosen_articles

GROUPS = ("all", "new_readers", "articles_under_an_hour", "articles_under_five_clicks")
_FEW_CLICKS = 5
_DAYS_CHARTED = 1000


class Lead(msgspec.Struct):
    over: str
    value: float
    margin: float


class _Guess(NamedTuple):
    lists: Longs  # [names, LIST_LENGTH] of article keys
    is_new_reader: bool


class Scoreboard:
    def __init__(self, catalogue: Catalogue, from_ms: int, own: Mapping[str, OwnLists]) -> None:
        self._names = (*STRATEGIES, *own)
        self._timeline = Timeline(self._names, _DAYS_CHARTED)
        self._catalogue = catalogue
        self._from_ms = from_ms
        self._own = own
        self._ran: set[str] = set()
        self._questions: OpenQuestions[_Guess] = OpenQuestions()
        self._clicks: Rows = np.zeros(1, np.int32)
        self._listed: list[set[int]] = [set() for _ in self._names]
        # Each row has the reader, their membership of each group, and the rank under each name.
        self._answers: Longs = np.zeros((0, 1 + len(GROUPS) + len(self._names)), np.int64)
        self._answer_count = 0

    def add(self, scored: Scored) -> None:
        candidates, records = scored.candidates, scored.candidates.requests.records
        self._clicks = grown(self._clicks, len(self._catalogue))
        rows = [row for row, _ in candidates.places]
        counts = np.array([view.timestamp_ms >= self._from_ms for view in candidates.pageviews], np.bool_)
        if not counts.any():
            np.add.at(self._clicks, rows, 1)
            return
        lists = self._lists(scored)
        for number, listed in enumerate(self._listed):
            listed.update(np.unique(lists[counts, number]).tolist())
        is_new_reader = (records["end"] - records["start"] == 1).tolist()
        born_ms = self._catalogue.facts["born_ms"][rows].tolist()
        facts, guesses, answering = [], [], []
        for i, view in enumerate(candidates.pageviews):
            guess = _Guess(lists[i], is_new_reader[i]) if counts[i] else None
            if earlier := self._questions.advance(view, bool(candidates.first_read[i]), guess):
                is_young, is_unread = view.timestamp_ms - born_ms[i] < HOUR_MS, self._clicks[rows[i]] < _FEW_CLICKS
                facts.append((stable_key(view.user_id), True, earlier.is_new_reader, is_young, is_unread))
                guesses.append(earlier.lists)
                answering.append(i)
            self._clicks[rows[i]] += 1
        if facts:
            answers = self._catalogue.facts["key"][rows][answering]
            ranks = self._timeline.add(records["now_ms"][answering], np.stack(guesses), answers)
            first, self._answer_count = self._answer_count, self._answer_count + len(facts)
            self._answers = grown(self._answers, self._answer_count)
            self._answers[first : self._answer_count] = np.column_stack([np.array(facts, np.int64), ranks])

    def report(self) -> dict[str, Any]:
        """By strategy: its coverage of the catalogue, and for each group of questions the measures or a note."""
        articles = set(self._catalogue.facts["key"][self._catalogue.oldest_first()].tolist())
        report: dict[str, Any] = {}
        for name, listed in zip(self._names, self._listed, strict=True):
            coverage = round(len(listed & articles) / max(len(articles), 1), 4)
            report[name] = {"coverage": coverage if name in self._ran else None}
            report[name] |= {group: self._figures(name, group) for group in GROUPS}
        return report

    def leads(self, strategy: str) -> dict[str, Lead]:
        """By measure, over the best of the others. Both answer the same questions, which narrows the interval."""
        others = {name: self._measures(name, "all") for name in self._names if name in self._ran - {strategy}}
        leads = {}
        for measure, own in self._measures(strategy, "all").items() if strategy in self._ran else ():
            rival = max(others, key=lambda name: others[name][measure].numerators.sum())
            if (lead := difference(own, others[rival][measure])).value is not None and lead.margin is not None:
                leads[measure] = Lead(rival, round(lead.value, 4), round(lead.margin, 4))
        return leads

    def quality(self) -> Quality:
        quality = self._timeline.quality()
        for name in set(self._names) - self._ran:
            for curves in (quality.recall, quality.mrr, quality.coverage):
                curves[name] = [None] * len(curves[name])
            for scores in (quality.overall, quality.recent):
                scores.recall[name] = scores.mrr[name] = None
        return quality

    def _figures(self, name: str, group: str) -> dict[str, Any]:
        measures = self._measures(name, group)
        figures: dict[str, Any] = {"questions": int(measures["recall"].denominators.sum())}
        if name not in self._ran:
            is_textless = name in TEXT_STRATEGIES and not self._catalogue.facts["text_key"].any()
            return figures | {"note": "no text" if is_textless else "no model yet" if self._ran else "too few"}
        for measure, ratio in measures.items():
            if (found := interval(ratio)).value is not None:
                margin = None if found.margin is None else round(found.margin, 4)
                figures |= {measure: round(found.value, 4), f"{measure}_margin": margin}
        return figures if measures["recall"].has_enough_clusters() else figures | {"note": "too few"}

    def _measures(self, name: str, group: str) -> dict[str, Ratio]:
        answers = self._answers[: self._answer_count]
        members = answers[answers[:, 1 + GROUPS.index(group)] == 1]
        ranks = members[:, 1 + len(GROUPS) + self._names.index(name)]
        return {measure: Ratio.of_means(values, members[:, 0]) for measure, values in gains(ranks).items()}

    def _lists(self, scored: Scored) -> Longs:
        """[pageviews, names, LIST_LENGTH] of article keys."""
        candidates, keys = scored.candidates, self._catalogue.facts["key"]
        ranked: dict[str, Ranked] = {strategy: rank(strategy, *scored, LIST_LENGTH) for strategy in STRATEGIES}
        # `fused` is meant to begin as `follow`. The figures of a text model that never ran would be another's.
        self._ran |= {name for name in self._names if name not in TEXT_STRATEGIES or name in ranked[name].strategies}
        ours = [keys[chosen_articles(candidates, lists)] for lists in ranked.values()]
        theirs = [np.array([own.of(view) for view in candidates.pageviews], np.int64) for own in self._own.values()]
        return np.stack([*ours, *theirs], axis=1)
