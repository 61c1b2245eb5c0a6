"""Joins each pageview with the list that answered it, and that list with what its reader read next."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from messages.events import Conversion, Forget, Impression, Merge, Pageview, stable_key
from messages.experiments import EXISTING, FIRST_TIME, ExperimentSettings
from messages.recommendations import Strategy, id_in, recommendation_id
from ranking.evaluation.baseline import PopularBaseline
from ranking.evaluation.experiment import Experiment
from ranking.evaluation.margins import ClusterSums
from ranking.evaluation.questions import OpenQuestions
from ranking.evaluation.timeline import Timeline
from ranking.sources.protocol import LIST_LENGTH
from ranking.stored import Stored, StoredAs
from streams.monitor.traffic import Traffic

SERVED, POPULAR = "served", "popular"
_DAYS_KEPT = 30
_MOST_UNCLAIMED_LISTS = 300_000
_MOST_REMEMBERED_KEYS = 100_000
_SAMPLE_EVERY = 16
_NO_LIST = b'{"items": []}'
_FIRST_TIME_MARK = f'"group":"{FIRST_TIME}"'.encode()  # inside a JSON string the quotes would be escaped
_PADDING = [0] * LIST_LENGTH


class _Item(msgspec.Struct, gc=False):
    article_id: str


class _List(msgspec.Struct, gc=False):
    items: list[_Item]
    strategy: str = ""
    group: str | None = None


_decode_list = msgspec.json.Decoder(_List).decode
# Journal offset, arrival, pageview, first read, event time, article key, and the baseline's list.
_Waiting = tuple[int, int, Pageview, bool, int, int, bytes]
OtherEvent = Impression | Conversion | Merge | Forget
_Between = tuple[int, int, OtherEvent]  # the number of pageviews before it, its arrival, and the event
_Guess = tuple[bytes, bytes]  # the list as it went out, and the baseline's packed article keys
_Answer = tuple[_Guess, int, int, int]  # with the article that was read next, the time, and the reader


class Arrival(NamedTuple):
    offset: int  # in the journal
    wall_ms: int


class _Keys(dict[str, int]):
    def __missing__(self, article_id: str) -> int:
        if len(self) > _MOST_REMEMBERED_KEYS:
            self.clear()
        return self.setdefault(article_id, stable_key(article_id))


class OnlineEvaluation:
    """All that the monitor knows, and no connection."""

    lists_from_offset: Stored[int]  # the lists for earlier journal entries have expired, so they are not misses
    timeline: Stored[Timeline]
    clusters: Stored[ClusterSums]
    traffic: Stored[Traffic]
    experiment: Stored[Experiment]
    experiment_began_ms: Stored[int]
    impressions_from_ms: Stored[int]  # those that reached Kafka earlier were counted by the first release
    last_missing_ms: Stored[int]  # when the last pageview arrived that got no list
    now_ms: Stored[int]
    missing_lists: Stored[int]
    sampled_lists: Stored[int]
    sampled_fallbacks: Stored[int]
    _baseline: Stored[PopularBaseline]
    _questions: Stored[OpenQuestions[_Guess]]
    _unclaimed: Stored[dict[str, tuple[bytes, int]]]
    _waiting: Annotated[deque[_Waiting], StoredAs(list[_Waiting])]
    _between: Annotated[deque[_Between], StoredAs(list[_Between])]
    _claimed: Stored[int]

    def __init__(self, strategy: Strategy, experiment: ExperimentSettings, lists_from_ms: int = 0) -> None:
        self.strategy = strategy
        self.lists_from_offset = 0
        self.timeline = Timeline((SERVED, POPULAR), _DAYS_KEPT)
        self.clusters = ClusterSums((SERVED, POPULAR))
        self.traffic = Traffic()
        self.experiment, self.experiment_began_ms = Experiment(experiment), 0
        self.last_missing_ms = self.impressions_from_ms = self._claimed = 0
        self.now_ms = self.missing_lists = self.sampled_lists = self.sampled_fallbacks = 0
        self.lists_from_ms = lists_from_ms
        self._baseline = PopularBaseline()
        self._questions = OpenQuestions()
        self._keys = _Keys()
        self._unclaimed = {}
        self._waiting, self._between = deque(), deque()

    def add_lists(self, lists: Iterable[tuple[bytes, int]]) -> None:
        """Each with the wall time that it was sent at. The first copy counts."""
        keep = self._unclaimed.setdefault
        for sent in lists:
            keep(id_in(sent[0]), sent)
        if len(self._unclaimed) > _MOST_UNCLAIMED_LISTS:
            self._unclaimed = dict(list(self._unclaimed.items())[-_MOST_UNCLAIMED_LISTS // 2 :])

    def add_pageviews(self, views: Sequence[Pageview], offsets: Sequence[int], arrivals_ms: Sequence[int]) -> None:
        guesses = self._baseline.answer(views)
        packed = guesses.lists.view(f"V{guesses.lists.itemsize * LIST_LENGTH}").ravel()
        columns = (column.tolist() for column in (guesses.first_read, guesses.now_ms, guesses.articles, packed))
        self._waiting.extend(zip(offsets, arrivals_ms, views, *columns, strict=True))

    def add_other(self, event: OtherEvent, arrival_ms: int, after: int = 0) -> None:
        """It takes effect after the pageviews that are waiting, and `after` more."""
        self._between.append((self._claimed + len(self._waiting) + after, arrival_ms, event))

    def next_waiting(self) -> Arrival | None:
        return Arrival(*self._waiting[0][:2]) if self._waiting else None

    def claim(self, final_before: int) -> bool:
        """Takes the waiting pageviews in order. Returns False at one whose list may still come."""
        waiting, take, advance, follow = (
            self._waiting,
            self._unclaimed.pop,
            self._questions.advance,
            self.experiment.follow,
        )
        claimed: list[tuple[bytes, int, int]] = []
        answers: list[_Answer] = []
        while waiting:
            if self._between:
                self._apply_others()
            offset, arrived_ms, view, first_read, now_ms, article, baseline = waiting[0]
            guess = None
            if view.timestamp_ms >= self.lists_from_ms and offset >= self.lists_from_offset:
                if sent := take(recommendation_id(view), None):
                    guess = sent[0], baseline
                    claimed.append((*sent, arrived_ms))
                    if self.experiment.settings.first_time_strategy and _FIRST_TIME_MARK in sent[0]:
                        self.experiment.note_first_time_list(view.user_id, id_in(sent[0]))
                elif offset >= final_before:
                    break
                else:
                    guess = _NO_LIST, baseline
                    self.missing_lists += first_read  # a repeat may have shared the list of its first copy
                    self.last_missing_ms = arrived_ms if first_read else self.last_missing_ms
            waiting.popleft()
            self._claimed += 1
            if arrived_ms >= self.experiment_began_ms:
                follow(view, now_ms)
            self.now_ms = now_ms
            if earlier := advance(view, first_read, guess):
                answers.append((earlier, article, now_ms, stable_key(view.user_id)))
        self._apply_others()
        if claimed:
            self._count(*zip(*claimed, strict=True))
        self._mark(answers)
        return not waiting

    def _apply_others(self) -> None:
        while self._between and self._between[0][0] <= self._claimed:
            _, arrived_ms, event = self._between.popleft()
            if isinstance(event, Forget):
                self._questions.forget(event.user_id)
                self.experiment.forget(event.user_id)
            elif isinstance(event, Merge):
                self.experiment.merge(event.from_id, event.user_id)
            elif arrived_ms < self.experiment_began_ms:
                continue
            elif isinstance(event, Conversion):
                self.experiment.convert(event)
            elif arrived_ms >= self.impressions_from_ms:
                self.experiment.show(event)

    def _count(self, messages: Sequence[bytes], sent_ms: Sequence[int], arrived_ms: Sequence[int]) -> None:
        self.traffic.add_lists(np.array(arrived_ms), np.array(sent_ms))
        experiment = self.experiment.settings
        meant: dict[Any, Any] = {group.name: group.strategy for group in experiment.groups}
        meant[FIRST_TIME] = experiment.first_time_strategy
        for sampled in map(_decode_list, messages[::_SAMPLE_EVERY]):
            self.sampled_lists += 1
            self.sampled_fallbacks += sampled.strategy != meant.get(sampled.group, self.strategy)

    def _mark(self, answers: list[_Answer]) -> None:
        keys, served, asked = self._keys, [], []
        for answer in answers:
            message = _decode_list(answer[0][0])
            if message.strategy != EXISTING:  # the site showed its own list, which is not known here
                served.append(([keys[item.article_id] for item in message.items] + _PADDING)[:LIST_LENGTH])
                asked.append(answer)
        if asked:
            guesses, articles, times_ms, readers = zip(*asked, strict=True)
            own = np.fromiter(chain.from_iterable(served), np.int64).reshape(-1, LIST_LENGTH)
            baseline = np.frombuffer(b"".join([guess[1] for guess in guesses]), np.int64).reshape(own.shape)
            ranks = self.timeline.add(np.array(times_ms), np.stack([own, baseline], axis=1), np.array(articles))
            self.clusters.add(np.array(readers), ranks)
