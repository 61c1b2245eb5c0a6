import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from ranking.features.context import CONTEXT
from ranking.features.declaration import DRIVERS
from ranking.features.text import TEXT_FEATURES
from ranking.registry import BUILT_IN
from serving.models.versions import ModelInputs
from training.data.reads import TRAINING_READ, Reads
from training.networks.mars import LONGEST_VECTOR, Mars, attend
from training.networks.ranker import Ranker
from training.networks.sequence import Block, SequenceModel
from training.networks.vocabulary import Vocabulary
from training.protocols.mars import measures
from training.settings import MarsSettings, RankerSettings, SequenceSettings

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def test_the_fused_score_is_the_published_one_and_padding_gets_no_attention():
    history, candidates = normal(1, 5, 8), normal(1, 3, 8)
    scores, weights, totals = attend(history, np.array([[False, False, True, True, True]]), candidates)
    memory = history[0, 2:].T
    for position, v in enumerate(candidates[0]):
        a = np.exp(memory.T @ v) / np.exp(memory.T @ v).sum()
        assert float(scores[0, position]) == pytest.approx((memory @ a) @ v, abs=1e-5)
        np.testing.assert_allclose(weights[0, 2:, position] / totals[0, position], a, atol=1e-6)


def test_the_longest_vectors_and_an_empty_history_are_scored_exactly():
    longest = np.array([[[LONGEST_VECTOR]] * 200] * 2, np.float32)
    candidates = np.array([[[LONGEST_VECTOR]] * 2000 + [[-LONGEST_VECTOR]]] * 2, np.float32)
    scores = attend(longest, np.array([[True] * 200, [False] * 200]), candidates)[0]
    np.testing.assert_allclose(scores[:, -2:], [[25, -25], [0, 0]], rtol=1e-5)
    mars = Mars(MarsSettings(vocabulary=10))
    mars.candidate_encoder.dense.bias.assign(np.full(32, 100.0))
    assert np.linalg.norm(mars(np.array([[7, 8]]))[1]) == pytest.approx(LONGEST_VECTOR)


def test_rare_and_stop_words_are_dropped_and_known_words_keep_their_rows():
    everywhere, kept, also_kept, rare, newcomer = 11, 22, 33, 44, 55
    texts = np.array([[everywhere, 0, 0]] * 100 + [[kept, everywhere, also_kept]] * 4 + [[rare, 0, 0]] * 3)
    vocabulary = Vocabulary(10)
    vocabulary.update(texts, 4)
    assert vocabulary(np.array([[rare, also_kept, everywhere, kept]])).numpy().tolist() == [[2, 1, 0, 0]]
    assert vocabulary.update(np.array([[also_kept, newcomer]] * 4), 4).tolist() == [1]
    assert vocabulary(np.array([[kept, also_kept, newcomer]])).numpy().tolist() == [[2, 1, 0]]


def test_padding_does_not_change_a_texts_vector():
    mars = Mars(MarsSettings(vocabulary=10, filter_width=5))
    mars.learn_words(np.array([[7, 8]] * 4), RANDOM)
    np.testing.assert_allclose(mars(np.array([[7, 8]]))[0], mars(np.array([[7, 8, 0, 0, 0, 0, 0]]))[0], atol=1e-6)


def test_the_transformer_is_causal_and_its_short_cut_is_exact():
    block, states = Block(8, 2), normal(1, 4, 8)
    barred = np.triu(np.full((1, 4, 4), -1e9, np.float32), 1)
    full = block(states, barred, last_only=False).numpy()
    np.testing.assert_allclose(block(states, barred, last_only=True), full[:, -1:], atol=1e-5)
    states[0, 3] += 1
    np.testing.assert_allclose(block(states, barred, last_only=False)[:, :3], full[:, :3], atol=1e-6)


@pytest.mark.parametrize("loss", ["contrastive", "squared_error"])
def test_padding_does_not_change_a_prediction(loss):
    model = SequenceModel(SequenceSettings(width=8, layers=2, loss=loss), 12, 4)
    history, present = normal(1, 4, model.dimensions), np.array([[False, False, True, True]])
    before = model(history, present).numpy()
    history[0, :2] = 9
    np.testing.assert_allclose(model(history, present), before, atol=1e-6)


def test_a_driver_is_the_slope_of_the_score_times_the_distance_from_the_mean():
    names = (*BUILT_IN, *TEXT_FEATURES)
    keras.utils.set_random_seed(0)  # other weights may put a kink between the two points
    ranker, inputs = (
        Ranker(RankerSettings(), ModelInputs.of(BUILT_IN), BUILT_IN),
        np.zeros((1, 6, len(names)), np.float32),
    )
    ranker.rivals.kernel.assign(0 * ranker.rivals.kernel)
    column = names.index("follow_share_short")
    inputs[0, :, column] = normal(6)
    context, present = normal(1, len(CONTEXT)), np.ones((1, 6), bool)
    scores, best, drivers = (part.numpy()[0] for part in ranker.explain(tf.constant(inputs), context, present, 1))
    top, other = best[0], (best[0] + 1) % 6
    # Two candidates move in opposite ways, so the list's mean stays; each is compared with one that does not move.
    nudged = inputs.copy()
    nudged[0, top, column] += 0.01
    nudged[0, (top + 2) % 6, column] -= 0.01
    moved = ranker(nudged, context, present).numpy()[0]
    slope = ((moved[top] - moved[other]) - (scores[top] - scores[other])) / 0.01
    expected = dict.fromkeys(DRIVERS, 0) | {"read_next": slope * (inputs[0, top, column] - inputs[0, :, column].mean())}
    assert top == scores.argmax()
    np.testing.assert_allclose(drivers[0], list(expected.values()), atol=0.01)


def reads_of(pairs):
    return Reads(np.array([(reader, 0, article, 0, -1) for reader, article in pairs], TRAINING_READ), 9, 3, 2)


def test_a_next_read_has_only_earlier_reads_as_its_history():
    draw = reads_of([(1, 1), (2, 5), (1, 2), (2, 6), (1, 3), (3, 9)]).draw_next_reads(200, RANDOM, 3)
    drawn = {(*history, candidates[0]) for history, candidates in zip(*(part.tolist() for part in draw), strict=True)}
    assert drawn == {(0, 0, 1, 2), (0, 1, 2, 3), (0, 0, 5, 6)}
    for history, candidates in zip(*draw, strict=True):
        assert not set(candidates[1:]) & {*history, candidates[0]} - {0}


def test_the_published_draw_leaves_the_article_out_and_takes_unread_negatives():
    draw = reads_of([(1, 1), (1, 2), (1, 3)]).draw_uniformly(300, RANDOM)
    drawn = {(*history, candidates[0]) for history, candidates in zip(*(part.tolist() for part in draw), strict=True)}
    assert drawn == {(0, 2, 3, 1), (0, 1, 3, 2), (0, 1, 2, 3)}
    assert set(draw.candidates[:, 1].tolist()) == {0, 4, 5, 6, 7, 8, 9}


def test_recall_and_average_precision():
    assert measures(np.arange(100), np.array([0, 7, 60])) == pytest.approx(
        [1 / 3, 2 / 3, 2 / 3, 2 / 3, (1 + 2 / 8 + 3 / 61) / 3]
    )


_ON_TWO_DEVICES = """
import tempfile
from pathlib import Path
import tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import training.networks.fitting
training.networks.fitting.DEVICE_TYPE = "CPU"
import training.ranker_plan
training.ranker_plan._LONG_RUN = 1  # the text models have Adam, so this tries both optimisers
from replay.newsroom import generate
from serving.models.versions import ModelFolder
from training.learner import Learner
from training.settings import TrainingSettings
losses, asked, fit = {}, {}, training.networks.fitting.Fitter.fit
training.networks.fitting.Fitter.fit = lambda self, *args: asked.update({self.name: args[1]}) or fit(self, *args)
with tempfile.TemporaryDirectory() as folder:
    on_step = lambda name, _, __, loss: losses.setdefault(name, []).append(loss)
    learner = Learner(TrainingSettings(effort=2), "fused", ModelFolder(Path(folder)), on_step)
    learner.take_in(generate().events()[:2600])
    assert learner.recommender.switch.version == 1
assert training.networks.fitting.distribution().num_replicas_in_sync == 2
assert {name: len(steps) for name, steps in losses.items()} == {name: (n + 1) // 2 for name, n in asked.items()}
assert (asked["mars"], asked["sequence"], asked["ranker"] >= 120) == (40, 40, True)
assert all(sum(steps[-5:]) < sum(steps[:5]) for steps in losses.values())
"""


def test_training_spreads_over_two_virtual_devices():
    result = subprocess.run([sys.executable, "-c", _ON_TWO_DEVICES], capture_output=True, text=True, env=os.environ)
    assert result.returncode == 0, result.stderr[-3000:]
