"""Follows the events as a worker would, gathers what they teach, and retrains on schedule.

The trainer, `nextread train` and the backtest are all this loop.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from messages.events import Event, Forget, Impression, ModelLive
from messages.problems import Problem
from messages.recommendations import Strategy
from ranking.engine import Engine
from ranking.features.custom import CustomKind, load_custom
from ranking.state.histories import Reader, RecentReaders
from ranking.stored import Stored, StoredAs
from ranking.strategies import quotas_for
from serving.models.local_scorer import LocalScorer
from serving.models.switch import Services
from serving.models.versions import Manifest, ModelFolder, ModelInputs
from serving.recommender import Recommender, Scored
from serving.text.texts import ArticleText
from serving.vectors.embedder import TextStore
from serving.vectors.on_demand_index import OnDemandIndex
from serving.waiting import Lockstep
from training.data.examples import Examples
from training.data.page_examples import PageExamples
from training.data.reads import ReadWindow
from training.data.sampling import ReaderSample
from training.pages import Page, PageOrders, rank_pages, spells
from training.progress import OnStep
from training.schedule import Schedule
from training.settings import TrainingSettings

if TYPE_CHECKING:
    from training.retraining import Retraining

log = logging.getLogger(__name__)


class LearnerState:
    """All that a learner has gathered, from which another can resume."""

    engine: Stored[Engine]
    examples: Stored[Examples]
    pages: Stored[PageExamples]
    readers: Stored[RecentReaders]
    text_store: Annotated[TextStore, StoredAs(dict[int, ArticleText])]
    reads: Stored[ReadWindow]
    schedule: Stored[Schedule]
    sample: Stored[ReaderSample]
    trained_at: Stored[int]
    late_at_training: Stored[int]
    offset: Stored[int]  # these two are for whoever feeds it: how far it has come in their source
    position: Stored[int]

    def __init__(self, settings: TrainingSettings, strategy: Strategy, custom: Sequence[CustomKind] = ()) -> None:
        """`custom` are features beside those of the settings."""
        self.engine = Engine([*load_custom(settings.features), *custom])
        self.examples = Examples(settings, quotas_for(strategy).width, ModelInputs.of(self.engine.features))
        self.pages = PageExamples(self.examples.names.for_pages())
        self.readers, self.text_store, self.reads = RecentReaders(), TextStore(), ReadWindow()
        self.schedule, self.sample = Schedule(), ReaderSample()
        self.trained_at = self.late_at_training = self.offset = self.position = 0

    def forget(self, user_ids: Sequence[str]) -> None:
        if user_ids:
            self.reads.forget(user_ids)
            self.examples.forget(user_ids)
            self.pages.forget(user_ids)


class Learner:
    def __init__(
        self,
        settings: TrainingSettings,
        strategy: Strategy,
        models: ModelFolder,
        on_step: OnStep,
        logs: Path | None = None,
        state: LearnerState | None = None,
        is_live: bool = False,
    ) -> None:
        """Beside a live service it leaves a core to the workers, and survives a run that fails."""
        self.state = state or LearnerState(settings, strategy)
        self.state.engine.model_version = None
        self.runs = 0
        self.orders: PageOrders | None = None
        self.problem: Problem | None = None  # of the last run
        scorer = LocalScorer(models.path, on_one_core=is_live)
        index = OnDemandIndex(scorer, settings.text, self.state.text_store)
        self.recommender = Recommender(self.state.engine, Services(models, scorer, index, Lockstep()), strategy)
        self._settings = settings
        self._models = models
        self._is_live = is_live
        self._embedder = index.embedder
        self._on_step, self._logs = on_step, logs
        newest = models.newest()
        # The store holds the texts as the settings say, which another version could not read.
        self._upcoming = newest if newest and newest.text == settings.text else None

    @property
    def pageviews(self) -> int:
        return self.state.engine.pageview_count

    def take_in(self, events: Sequence[Event]) -> None:
        for _ in self.follow(events, everyone=False):
            pass

    def follow(self, events: Sequence[Event], everyone: bool = True) -> Iterator[Scored]:
        """Yields each batch as it was scored, before anything was learned from it."""
        state = self.state
        events = [event for event in events if not isinstance(event, ModelLive)]  # it uses its own newest version
        for piece, is_due in state.schedule.cut(events, self._settings):
            start = 0
            for first, impressions in spells(piece, state.engine.catalogue.rows):
                if pages := [page for page in map(self._page_of, impressions) if page.is_example or page.is_ordered]:
                    yield from self._follow_batches(piece[start:first], everyone)
                    self._use_upcoming_version()
                    rank_pages(pages, self.recommender, state.readers, state.pages, self.orders)
                    start = first
            yield from self._follow_batches(piece[start:], everyone)
            if is_due:
                self.train()

    def _follow_batches(self, events: Sequence[Event], everyone: bool) -> Iterator[Scored]:
        state = self.state
        for batch in self.recommender.batches(events):
            self._use_upcoming_version()
            self._embedder.note(batch)
            self._embedder.finish()
            state.forget([event.user_id for event in batch if type(event) is Forget])
            scored = self.recommender.score(batch, state.readers.find if everyone else self._find_in_sample)
            if scored.candidates.pageviews:
                sampled = state.sample.among(scored.candidates)
                state.reads.add(scored.candidates, sampled, self._settings.window_pageviews)
                state.examples.add(*scored, sampled, self._settings)
                state.pages.follow(scored.candidates.pageviews)
            state.readers.drop_cleared(batch)
            state.sample.adapt(state.engine.live.pageview_count, state.engine.clock.now_ms)
            yield scored

    def _page_of(self, impression: Impression) -> Page:
        is_example = self.state.sample.has(impression.user_id) and self.state.pages.takes(impression)
        return Page(impression, is_example, self.orders is not None and impression.timestamp_ms >= self.orders.from_ms)

    def train(self) -> Manifest | None:
        state, engine = self.state, self.state.engine
        trained_at, state.trained_at = state.trained_at, engine.pageview_count
        new_pageviews = engine.pageview_count - trained_at
        late, state.late_at_training = (
            engine.past.pageview_count - state.late_at_training,
            engine.past.pageview_count,
        )
        now_ms = (engine.past if late > new_pageviews / 2 else engine.live).clock.now_ms
        live = self._models.newest()
        if not new_pageviews or (live and now_ms <= live.trained_through_ms):
            return None  # an earlier process has already trained on these events
        from training.retraining import TrainingData

        self._use_upcoming_version()
        new_pageviews //= state.sample.one_in
        gathered = engine.features, engine.catalogue, state.text_store, state.reads, state.examples, state.pages
        data = TrainingData(*gathered, now_ms, engine.pageview_count, new_pageviews, trained_at)
        self.runs += 1
        try:
            self._upcoming, self.problem = self._retraining.run(data), self._retraining.problem
        except Exception as error:
            if not self._is_live:
                raise
            log.exception("Training failed; the live version stays")
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            self.problem = Problem("training_failed", f"The last training run failed: {cause}")
        return self._upcoming

    @cached_property
    def _retraining(self) -> Retraining:
        """Only a run needs TensorFlow, and on a quiet site the next may be a day away."""
        from training.networks.fitting import use_threads
        from training.retraining import Retraining

        use_threads(spare=int(self._is_live))
        return Retraining(self._settings, self._models, self._on_step, self._logs, self._is_live)

    def _find_in_sample(self, user_id: str) -> Reader | None:
        return self.state.readers.find(user_id) if self.state.sample.has(user_id) else None

    def _use_upcoming_version(self) -> None:
        """Not before the events that it was trained on have passed, or its scores would give the answers away."""
        engine, manifest = self.state.engine, self._upcoming
        if manifest and engine.clock.now_ms >= manifest.trained_through_ms:
            self._embedder.add_version(manifest)
            self._embedder.keep_only({manifest.version})
            engine.model_version, self._upcoming = manifest.version, None
