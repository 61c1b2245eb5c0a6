import json
import re
import shutil
from itertools import count

import numpy as np
import pytest
from msgspec.structs import replace

from messages.errors import UserError
from messages.events import Pageview
from replay.newsroom import generate
from serving.models.local_scorer import LocalScorer
from serving.models.versions import ModelFolder
from serving.text.settings import TextSettings
from serving.vectors import embedder as embedder_module
from serving.vectors import on_demand_index
from serving.vectors.embedder import Embedder, TextStore
from serving.vectors.index import SEQUENCE
from serving.vectors.memory_index import MemoryIndex
from serving.vectors.on_demand_index import OnDemandIndex
from tests.running import eventually, nextread
from tests.timeline import DAY, restored, view
from training.data.sampling import ReaderSample
from training.learner import Learner, LearnerState
from training.networks.fitting import Fitter, side_by_side
from training.schedule import Schedule
from training.settings import TrainingSettings

EVENTS = generate().events()
SETTINGS = TrainingSettings(first_after_pageviews=10**6, keep_versions=3, effort=0.5)


def test_training_is_due_as_the_data_double_and_then_daily():
    events = [view(n, "a", n * 1.44) for n in range(3000)]  # a thousand a day
    pieces = Schedule().cut(events, TrainingSettings(first_after_pageviews=200))
    assert [(len(piece), is_due) for piece, is_due in pieces] == [
        *((size, True) for size in (200, 200, 400, 800, 1000)),
        (400, False),
    ]


def test_late_pageviews_do_not_move_the_schedule():
    events = [view(n, "a", n / 600 - 26 * 60 * (n % 1000 == 999)) for n in range(12_000)]
    assert [len(piece) for piece, is_due in Schedule().cut(events, TrainingSettings()) if is_due] == [2000, 2000, 4000]


def test_a_large_site_is_sampled_and_a_small_one_is_not():
    small, large = ReaderSample(), ReaderSample()
    for hour in range(50):
        small.adapt(hour * 10_000, hour * DAY // 24)
        large.adapt(hour * 100_000, hour * DAY // 24)
    assert (small.one_in, large.one_in) == (1, 8)
    assert sum(large.has(str(n)) for n in range(8000)) == pytest.approx(1000, rel=0.1)


class Story:
    """One learner for the module, since building one takes seconds. Each test feeds it the next events."""

    def __init__(self, folder):
        self.models = ModelFolder(folder)
        self.learner = Learner(SETTINGS, "fused", self.models, lambda *_: None, folder / "logs", is_live=True)
        self.position = 0

    def train_on_more(self, count=1500):
        self.learner.take_in(EVENTS[self.position : self.position + count])
        self.position += count
        return self.learner.train()


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    story = Story(tmp_path_factory.mktemp("models"))
    assert story.train_on_more(40) is None
    assert story.train_on_more(4000).ranks
    return story


@pytest.mark.parametrize("damage", ["not a number", "worse", "crash"])
def test_a_bad_run_changes_nothing(story, monkeypatch, damage):
    def fit(self, *_):
        if damage == "crash":
            raise MemoryError
        for weight in self._weights:
            weight.assign(weight * (np.nan if damage == "not a number" else -1))
        return 0.0

    before = story.models.versions()
    monkeypatch.setattr(Fitter, "fit", fit)
    assert story.train_on_more() is None
    assert story.models.versions() == before


def test_old_versions_go_but_a_pinned_one_stays(story):
    story.models.pin(1)
    while story.models.versions()[-1] < 5:
        story.train_on_more()
    assert (story.models.versions(), story.models.wanted().version) == ([1, 3, 4, 5], 1)
    story.models.pin(None)
    assert story.models.wanted().version == 5
    with pytest.raises(UserError, match="no model version 2"):
        story.models.pin(2)
    assert list(story.models.path.glob("logs/events.out.tfevents*"))


def test_a_learner_resumes_from_its_stored_state(story):
    state = restored(story.learner.state, LearnerState(SETTINGS, "fused"))
    resumed = Learner(SETTINGS, "fused", story.models, lambda *_: None, state=state)
    resumed.take_in(EVENTS[story.position : story.position + 500])
    assert resumed.recommender.switch.version == story.models.versions()[-1]
    assert resumed.pageviews == sum(isinstance(event, Pageview) for event in EVENTS[: story.position + 500])
    assert resumed.state.examples.total > story.learner.state.examples.total


def test_a_learner_without_its_state_neither_retrains_on_old_events_nor_scores_them(story):
    afresh, before = Learner(SETTINGS, "fused", story.models, lambda *_: None), story.models.versions()
    afresh.take_in(EVENTS[:3000])
    assert (afresh.train(), afresh.recommender.switch.version, story.models.versions()) == (None, None, before)


def test_an_interrupted_run_stops_the_network_that_trains_beside_it():
    steps = []

    def endless(on_step):
        while True:
            on_step("beside", 1, 2, 0.0)

    def interrupted(_):
        eventually(lambda: steps, "the other job to begin")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        side_by_side(interrupted, endless, lambda *step: steps.append(step))


def test_a_learner_embeds_an_old_article_only_when_it_needs_it(story, monkeypatch):
    monkeypatch.setattr(on_demand_index, "NEWEST_EMBEDDED", 5)
    manifest, scorer, text_store, whole = (
        story.models.newest(),
        LocalScorer(story.models.path),
        TextStore(),
        MemoryIndex(),
    )
    lazy = OnDemandIndex(scorer, manifest.text, text_store)
    for embedder in (lazy.embedder, Embedder(whole, scorer, manifest.text, text_store)):
        embedder.note(EVENTS)
        embedder.add_version(manifest)
        embedder.finish()
    oldest, *_ = keys = list(text_store)

    def searchable():
        return set(lazy.search(manifest.version, SEQUENCE, np.ones((1, 32), np.float32), 0, 0, 100)[0])

    assert searchable() == set(keys[-5:])
    fetched, expected = (index.fetch(manifest.version, [oldest, 404]).vectors for index in (lazy, whole))
    assert fetched.shape == (1, 3, 32) and (fetched == expected).all()
    assert searchable() == {oldest, *keys[-5:]}


def test_a_version_may_go_live_on_the_newest_articles_only_until_one_has_them_all(story, monkeypatch):
    monkeypatch.setattr(embedder_module, "_TEXTS_PER_ROUND", 4)
    monkeypatch.setattr(embedder_module, "_ENOUGH_TO_BEGIN", 8)
    first, second, third = map(story.models.manifest, story.models.versions()[-3:])
    embedder = Embedder(MemoryIndex(), LocalScorer(story.models.path), first.text, TextStore())
    embedder.note(EVENTS)

    def rounds_until_fit(manifest, live):
        embedder.add_version(manifest)
        for rounds in count():
            if embedder.is_fit_to_replace(manifest.version, live):
                return rounds
            embedder.work()

    assert (rounds_until_fit(first, None), rounds_until_fit(second, first.version)) == (2, 2)
    embedder.finish()
    assert rounds_until_fit(third, second.version) > 2
    assert not embedder.pending


def test_the_archive_follows_a_new_version_and_what_a_worker_lacks_goes_first(story, monkeypatch):
    monkeypatch.setattr(embedder_module, "_TEXTS_PER_ROUND", 4)
    monkeypatch.setattr(embedder_module, "_NEWEST_FIRST", 4)
    manifest, index, texts = story.models.newest(), MemoryIndex(), TextStore()
    embedder = Embedder(index, LocalScorer(story.models.path), manifest.text, texts)
    embedder.note(EVENTS)
    embedder.add_version(manifest)
    keys, version = [*texts], manifest.version

    def embedded():
        return set(index.fetch(version, keys).keys.tolist())

    assert not embedder.is_fit_to_replace(version, None)
    assert embedder.work(on_archive=False) and not embedder.work(on_archive=False)
    assert embedder.is_fit_to_replace(version, None) and not embedder.has_archive(version)
    assert embedded() == {*keys[-4:]}
    embedder.hurry([keys[0], keys[-1], 404])
    assert embedder.pending == len(keys) - 4
    embedder.work()
    assert embedded() == {keys[0], *keys[-4:]}
    embedder.finish()
    assert embedder.has_archive(version) and embedded() == {*keys}


def test_a_version_is_embedded_from_the_text_that_it_was_trained_on(story):
    manifest, scorer = story.models.newest(), LocalScorer(story.models.path)

    def vectors(settings):
        index, text_store = MemoryIndex(), TextStore()
        embedder = Embedder(index, scorer, settings, text_store, archive=lambda: [EVENTS[:30]])
        embedder.note(EVENTS[:30])
        embedder.add_version(manifest)
        embedder.note(EVENTS[30:60])
        embedder.finish()
        return index.fetch(manifest.version, list(text_store)).vectors

    np.testing.assert_array_equal(vectors(TextSettings(field="title")), vectors(manifest.text))


@pytest.fixture
def copied(story, tmp_path):
    return ModelFolder(shutil.copytree(story.models.path, tmp_path / "models"))


def as_format_1(manifest):
    fields = json.loads(manifest.read_text())
    del fields["checksums"], fields["typical"]
    inputs = [name for names in fields["inputs"].values() for name in names]
    manifest.write_text(json.dumps(fields | {"format": 1, "inputs": inputs}))
    np.savez(manifest.with_name("checkpoint.npz"), np.zeros(100))


def cut_in_half(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@pytest.mark.parametrize("is_format_1", [True, False])
@pytest.mark.parametrize("file", ["saved_model.pb", "assets.extra/checkpoint.npz", "assets.extra/nextread.json"])
def test_a_damaged_version_and_a_stray_folder_are_skipped_and_reported(copied, file, is_format_1):
    *_, intact, damaged = copied.versions()
    for path in copied.path.glob("*/assets.extra/nextread.json") if is_format_1 else ():
        as_format_1(path)
    file = file if is_format_1 else file.replace("checkpoint.npz", "mars.weights.h5")
    copied.pin(damaged)
    cut_in_half(copied.path / str(damaged) / file)
    (copied.path / "99").mkdir()
    result = nextread("models", "--model-dir", copied.path, "--json")
    assert json.loads(result.stdout)["chosen"] == intact
    assert re.findall(r"version (\d+)", result.stderr) == [str(damaged), "99"]
    copied.prune(keep=1)
    assert (copied.versions(), copied.next_version()) == ([intact, damaged, 99], 100)


def test_without_its_encoder_the_ranker_trains_without_text(tmp_path):
    settings = replace(SETTINGS, text=TextSettings(encoder=str(tmp_path)))
    learner = Learner(settings, "fused", ModelFolder(tmp_path / "models"), lambda *_: None, is_live=True)
    learner.take_in(EVENTS[:4000])
    manifest = learner.train()
    assert (manifest.ranks, manifest.dimensions, learner.problem.kind) == (True, 0, "encoder_unavailable")


def test_a_replay_after_a_live_pageview_still_trains_again_and_again(tmp_path):
    learner = Learner(replace(SETTINGS, effort=0.1), "fused", ModelFolder(tmp_path), lambda *_: None)
    views = [event for event in EVENTS if isinstance(event, Pageview)]
    shelf = [replace(event, title=None, teaser=None) for event in EVENTS if not isinstance(event, Pageview)]
    learner.take_in([*shelf, view("first", "a", 500 * 1440)])
    for start in (0, 1500):
        learner.take_in(views[start : start + 1500])
        learner.train()
    assert learner.runs == 2
