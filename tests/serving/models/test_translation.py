"""ONNX Runtime must give what TensorFlow gives, for every shape of network that the settings allow."""

import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from serving.models import local_scorer
from serving.models.batches import in_few_sizes
from serving.models.local_scorer import LocalScorer
from serving.models.translation import Untranslatable
from training.networks.combined import Networks
from training.networks.export import Signature, write_saved_model
from training.settings import MarsSettings, SequenceSettings, TrainingSettings

SENTENCE, WIDTH, ARTICLES = 40, 12, 30
MARS = MarsSettings(vocabulary=50, min_word_count=1)
NETWORKS = {
    "default": (TrainingSettings(mars=MARS), SENTENCE),
    "without text": (TrainingSettings(), 0),
    "as published": (
        TrainingSettings(
            mars=MarsSettings(vocabulary=50, min_word_count=1, filter_width=4),
            sequence=SequenceSettings(layers=2, loss="squared_error"),
        ),
        SENTENCE,
    ),
}


def both_runtimes(folder, monkeypatch):
    translated, original = LocalScorer(folder), LocalScorer(folder)
    with monkeypatch.context() as patched:
        patched.setitem(sys.modules, "serving.models.tensorflow_session", None)
        translated.load(1)

    def refuse(*_):
        raise Untranslatable("any")

    monkeypatch.setattr(local_scorer, "_translated", refuse)
    original.load(1)
    return translated, original


def scoring_request(networks, random, lists=5):
    def normal(*shape):
        return random.normal(size=shape).astype(np.float32)

    candidates = random.integers(ARTICLES, size=(lists, WIDTH), dtype=np.int32)
    candidates[0] = 0
    request = {
        "features": normal(len(networks.inputs.candidate), lists, WIDTH),
        "context": normal(lists, len(networks.inputs.context)),
        "candidates": candidates,
        "explained": np.array(WIDTH, np.int32),
    }
    if networks.dimensions:
        request["history"] = random.integers(ARTICLES, size=(lists, networks.settings.history), dtype=np.int32)
        request["history"][1] = 0
        request["vectors"] = normal(ARTICLES, 3, networks.dimensions) / 4
        request["vectors"][:3] = 0
        request["affinities"] = normal(len(networks.inputs.affinities), lists, WIDTH)
    return request


def assert_same_scores(ours, theirs):
    for outputs in ours, theirs:  # the best come in no set order
        outputs["drivers"] = np.take_along_axis(outputs["drivers"], outputs.pop("best").argsort()[..., None], 1)
    assert ours.keys() == theirs.keys()
    for name, values in theirs.items():
        np.testing.assert_allclose(ours[name], values, atol=2e-3, rtol=1e-4, strict=True, err_msg=name)


@pytest.mark.parametrize("kind", NETWORKS)
def test_every_network_is_translated_and_gives_tensorflows_results(kind, tmp_path, monkeypatch):
    networks, random = Networks(*NETWORKS[kind]), np.random.default_rng(0)
    words = random.integers(0, 80, size=(8, networks.settings.text.tokens)) * 2**56
    if networks.dimensions:
        networks.mars.learn_words(words[:2], random)
    for weight in networks.ranker.trainable_weights:
        weight.assign(random.normal(0, 0.1, weight.shape))
    (tmp_path / "1" / "assets.extra").mkdir(parents=True)
    networks.save(tmp_path / "1")
    ours, theirs = both_runtimes(tmp_path, monkeypatch)

    request = scoring_request(networks, random)
    assert_same_scores(ours.call(1, "score", request), theirs.call(1, "score", request))
    padded = in_few_sizes(lambda inputs: theirs.call(1, "score", inputs), request)
    assert_same_scores(ours.call(1, "score", request), padded)
    many = scoring_request(networks, random, lists=125)
    (alone := LocalScorer(tmp_path, on_one_core=True)).load(1)
    assert_same_scores(ours.call(1, "score", many), alone.call(1, "score", many))
    if networks.dimensions:
        texts = {"words": words, "sentences": random.normal(size=(8, SENTENCE)).astype(np.float32)}
        np.testing.assert_allclose(*(each.call(1, "embed", texts)["vectors"] for each in (ours, theirs)), atol=1e-5)


SLICES = np.s_[1], np.s_[-1], np.s_[:, -1], np.s_[None, :2], np.s_[1:, None], np.s_[..., 0], np.s_[0, ..., None, 1:-1]


def write_slices(folder):
    def slices(values):
        return {str(number): values[part] for number, part in enumerate(SLICES)}

    (folder / "1").mkdir()
    write_saved_model(folder / "1", {"slices": Signature(slices, {"values": tf.TensorSpec((None, 4, None))})}, [])


def test_slices_are_numpys(tmp_path, monkeypatch):
    write_slices(tmp_path)
    values = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    outputs = both_runtimes(tmp_path, monkeypatch)[0].call(1, "slices", {"values": values})
    for number, part in enumerate(SLICES):
        np.testing.assert_array_equal(outputs[str(number)], values[part], strict=True)


def test_a_worker_and_a_resting_trainer_need_no_tensorflow(tmp_path):
    write_slices(tmp_path)
    code = "import sys, pathlib, streams.embedder, streams.trainer, streams.worker.role, serving.models.local_scorer;"
    code += "serving.models.local_scorer.LocalScorer(pathlib.Path(sys.argv[1])).load(1);"
    code += "print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "False\n"
