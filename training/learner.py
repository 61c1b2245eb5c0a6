"""Follows the events as a worker would, gathers what they teach, and retrains on schedule.

The trainer, `nextread train` and the backtest are all this loop.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from messages.events import Event, Forget, Impression, ModelLive
from messages.placements import Placement
from messages.problems import Problem
from messages.queries import ListQuery
from messages.recommendations import Recommendation, Strategy
from ranking.engine import Engine
from ranking.features.custom import CustomKind, load_custom
from ranking.queries import standpoint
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


class PageOrders(NamedTuple):
    """Asks for the order that each impression's page would have got."""

    from_ms: int
    take: Callable[[list[Recommendation]], object]
    placements: Mapping[str, Placement]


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
        scorer = LocalScorer(models.path)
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
            for i, event in enumerate(piece):
                if type(event) is Impression:
                    is_example = state.sample.has(event.user_id) and state.pages.takes(event)
                    if is_example or self._is_ordered(event):
                        yield from self._follow_batches(piece[start:i], everyone)
                        self._rank_page(event, is_example)
                        start = i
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

    def _is_ordered(self, impression: Impression) -> bool:
        return self.orders is not None and impression.timestamp_ms >= self.orders.from_ms

    def _rank_page(self, impression: Impression, is_example: bool) -> None:
        """As a worker would have just before it was shown."""
        catalogue, recommender, user_id = self.state.engine.catalogue, self.recommender, impression.user_id
        query = ListQuery(purpose="page", user_id=user_id, page=[*impression.article_ids])
        query.portal_id, query.placement = impression.portal_id, impression.placement
        reader = self.state.readers.find(user_id).copy()
        view, policy = standpoint(catalogue, query, reader, impression.timestamp_ms), recommender.policy
        if self.orders and (placement := self.orders.placements.get(impression.placement or "")):
            policy = policy._replace(lists=placement.list_settings())
        self._use_upcoming_version()
        page = recommender.score_pages([query], [view], [reader], policy)
        if is_example:
            self.state.pages.show(impression, page, catalogue.ids)
        if self.orders and self._is_ordered(impression):
            [order] = recommender.orders(page, policy)
            order.recommendation_id, order.article_id = impression.recommendation_id, None
            order.placement = impression.placement
            self.orders.take([order])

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
