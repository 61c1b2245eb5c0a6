"""A feature that comes or goes breaks no model version, and loses no training."""

import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from messages.events import Article, ModelLive
from ranking.engine import Engine
from ranking.state.histories import RecentReaders
from ranking.stored import Stored, to_arrays
from replay.newsroom import generate
from serving.models.local_scorer import LocalScorer
from serving.models.switch import Services
from serving.models.versions import FORMAT_1_CHECKPOINT, ModelFolder
from serving.recommender import Recommender
from serving.vectors.memory_index import MemoryIndex
from serving.waiting import NeverWait
from tests.running import eventually
from tests.timeline import restored
from training.learner import Learner, LearnerState
from training.networks.combined import Networks
from training.ranker_plan import RankerPlan
from training.settings import RankerSettings, TrainingSettings

EVENTS = [replace(e, title=None, teaser=None) if isinstance(e, Article) else e for e in generate().events()[:6000]]
LATER = [event for event in generate().events()[6000:6050] if not isinstance(event, Article)]
SETTINGS = TrainingSettings(first_after_pageviews=10**6, effort=0.3)


class Odd:
    name = "odd"

    def values(self, batch):
        return batch.candidates % 2


class Broken(Odd):
    def values(self, batch):
        return 1 / 0


class Unteachable(Odd):
    def learn(self, reads):
        raise KeyError("lesson")


class Unsaveable(Odd):
    state: Stored[object] = object()


def learner_on(models, state):
    return Learner(SETTINGS, "fused", models, lambda *_: None, state=state)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Version 1 lacks the feature, and version 2 has it."""
    models = ModelFolder(tmp_path_factory.mktemp("models"))
    without = learner_on(models, None)
    without.take_in(EVENTS[:4000])
    without.train()
    with_it = learner_on(models, restored(without.state, LearnerState(SETTINGS, "fused", [Odd])))
    carried_over = with_it.state.examples.records[: with_it.state.examples.total].copy()
    with_it.take_in(EVENTS[4000:])
    assert with_it.train().inputs.candidate[-1] == "odd"
    return models, without.state.examples.records[: without.state.examples.total], carried_over


def serve(models, version, custom):
    services = Services(models, LocalScorer(models.path), MemoryIndex(), NeverWait())
    recommender, readers = Recommender(Engine(custom), services, "fused"), RecentReaders()
    recommender.fold([ModelLive(version)])
    eventually(lambda: recommender.switch.poll() or recommender.switch.model, "the model")
    lists = [
        m
        for batch in recommender.batches(EVENTS[:800])
        for m in recommender.lists(recommender.score(batch, readers.find))
    ]
    assert {(message.strategy, message.model_version) for message in lists} == {("fused", version)}
    return lists, [problem.kind for problem in (recommender.switch.problem, *recommender.engine.problems) if problem]


def test_a_version_from_before_a_feature_gives_the_same_lists(trained):
    assert serve(trained[0], 1, [Odd]) == serve(trained[0], 1, []) != serve(trained[0], 2, [Odd])


@pytest.mark.parametrize(
    ("custom", "problems"), [([Odd], []), ([], ["feature_missing"]), ([Broken], ["feature_failed"])]
)
def test_a_version_serves_without_its_feature_and_says_so(trained, custom, problems):
    assert serve(trained[0], 2, custom)[1] == problems


def test_a_feature_that_cannot_learn_keeps_its_values_and_is_logged_once(trained, caplog):
    assert serve(trained[0], 2, [Unteachable]) == (serve(trained[0], 2, [Odd])[0], ["feature_failed"])
    assert caplog.text.count("The feature odd has failed to learn") == 1


def test_a_feature_whose_state_cannot_be_saved_says_so():
    assert to_arrays(engine := Engine([Unsaveable])).keys() == to_arrays(Engine()).keys()
    assert ["odd has failed to be saved" in problem.cause for problem in engine.problems] == [True]


def test_the_examples_are_kept_by_name(trained):
    models, before, after = trained
    plane = models.manifest(2).inputs.candidate.index("odd")
    assert len(before) > 500 and not after["inputs"][:, plane].any()
    np.testing.assert_array_equal(np.delete(after["inputs"], plane, axis=1), before["inputs"])
    np.testing.assert_array_equal(after["label"], before["label"])


def test_a_ranker_of_another_size_gets_a_whole_training(trained, tmp_path):
    def steps_with(settings, folder):
        steps, models = [], ModelFolder(shutil.copytree(trained[0].path, tmp_path / folder))
        learner = Learner(settings, "fused", models, lambda *step: steps.append(step))
        learner.take_in(EVENTS)
        learner.state.trained_at = learner.pageviews
        learner.take_in(LATER)
        learner.train()
        return len(steps)

    assert steps_with(replace(SETTINGS, ranker=RankerSettings(hidden=(8, 4))), "a") > 10 * steps_with(SETTINGS, "b")


def scores(networks, planes):
    rest = {
        "context": np.ones((2, len(networks.inputs.context)), np.float32),
        "candidates": np.ones((2, 5), np.int32),
        "explained": np.int32(1),
    }
    return networks.score(features=planes, **rest)["fused"].numpy()


def test_a_ranker_with_a_new_feature_begins_where_the_last_one_stood(trained):
    models, wider = trained[0], Networks(SETTINGS, 0, Engine([Odd]).features)
    (same := Networks(SETTINGS, 0)).restore(models.path / "1")
    wider.restore(models.path / "1", models.manifest(1).inputs)
    planes = np.random.default_rng(0).normal(size=(len(wider.inputs.candidate), 2, 5)).astype(np.float32)
    np.testing.assert_allclose(scores(wider, planes), scores(same, planes[:-1]), atol=1e-5)
    assert not np.allclose(scores(Networks(SETTINGS, 0), planes[:-1]), scores(same, planes[:-1]), atol=0.01)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_training_goes_on_with_the_optimisers_state(trained, tmp_path, is_format_1):
    def values(networks):
        return [
            variable.numpy() for variable in (*networks.ranker.weights, *networks.fitters["ranker"].optimiser.variables)
        ]

    (saved := Networks(SETTINGS, 0)).restore(folder := trained[0].path / "1")
    if is_format_1:
        (tmp_path / FORMAT_1_CHECKPOINT).parent.mkdir()
        np.savez(tmp_path / FORMAT_1_CHECKPOINT, **{f"ranker/{i}": value for i, value in enumerate(values(saved))})
    (resumed := Networks(SETTINGS, 0)).restore(tmp_path if is_format_1 else folder)
    assert resumed.fitters["ranker"].optimiser.iterations.numpy() > 10
    np.testing.assert_equal(values(resumed), values(saved))


def test_a_long_run_learns_the_same_in_a_trainer_that_has_restarted(trained):
    examples, plan = trained[1][:128], RankerPlan(False, True, steps=12, learning_rate=0.006, weight_decay=0)

    def run(networks):
        networks.restore(trained[0].path / "1")
        losses, batch = [], [examples[name] for name in ("inputs", "context", "candidates", "label")]
        networks.fit_ranker(lambda: batch, plan, lambda *step: losses.append(step[-1]))
        return losses

    first, second = run(networks := Networks(SETTINGS, 0)), run(networks)
    assert first == second and first[-1] < first[0]
