"""The contract of a scorer. NEXTREAD_TEST_TF_SERVING and NEXTREAD_TEST_MODEL_DIR aim it at a real TF Serving."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from serving.models.grpc_scorer import GrpcScorer
from serving.models.local_scorer import LocalScorer
from serving.models.scorer import ScorerUnavailable
from tests.serving.tf_serving_double import TfServingDouble

# Far above the numbers of real versions, which may be in the same folder.
DOUBLES, TRIPLES, ABSENT = 900_000_001, 900_000_002, 900_000_003
ROWS = {"values": np.array([[1, 2], [3, 4]], np.float32)}


def export(folder: Path, version: int, factor: float) -> None:
    module = tf.Module()
    module.factor = tf.Variable(factor)

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.float32, "values")], autograph=False)
    def scale(values):
        return {"scaled": values * module.factor, "total": tf.reduce_sum(values)}

    types = {"halves": tf.float16, "rows": tf.int32, "keys": tf.int64}

    @tf.function(input_signature=[tf.TensorSpec([None], dtype, name) for name, dtype in types.items()], autograph=False)
    def pick(halves, rows, keys):
        return {"halves": tf.gather(halves, rows), "keys": tf.gather(keys, rows)}

    tf.saved_model.save(module, str(folder / "draft"), signatures={"scale": scale, "pick": pick})
    (folder / "draft").rename(folder / str(version))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = Path(os.environ.get("NEXTREAD_TEST_MODEL_DIR") or tmp_path_factory.mktemp("models"))
    export(folder, DOUBLES, 2.0)
    export(folder, TRIPLES, 3.0)
    yield folder
    for version in (DOUBLES, TRIPLES):
        shutil.rmtree(folder / str(version))


@pytest.fixture(scope="module", params=["local", "grpc"])
def unloaded_scorer(request, folder):
    if request.param == "local":
        yield LocalScorer(folder)
    elif address := os.environ.get("NEXTREAD_TEST_TF_SERVING"):
        yield GrpcScorer(address)
    else:
        with TfServingDouble(folder) as double:
            yield GrpcScorer(double.address)


@pytest.fixture
def scorer(unloaded_scorer):
    unloaded_scorer.load(DOUBLES)
    return unloaded_scorer


def test_each_version_answers_with_its_own_weights(scorer):
    scorer.load(TRIPLES)
    assert scorer.call(TRIPLES, "scale", ROWS)["scaled"].tolist() == [[3, 6], [9, 12]]
    outputs = scorer.call(DOUBLES, "scale", ROWS)
    assert outputs["scaled"].tolist() == [[2, 4], [6, 8]]
    assert outputs["total"].shape == () and outputs["total"] == 10


def test_every_type_arrives_exactly(scorer):
    inputs = {
        "keys": np.array([2**63 - 1, 7], np.int64),
        "halves": np.array([0.5, -1.25], np.float16),
        "rows": np.array([1, 0], np.int32),
    }
    outputs = scorer.call(DOUBLES, "pick", inputs)
    assert outputs["keys"].tolist() == [7, 2**63 - 1]
    assert outputs["halves"].tolist() == [-1.25, 0.5]
    assert outputs["halves"].dtype == np.float16


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (1500, 1000)], ids=["empty", "one", "over 4 MiB"])
def test_any_size_and_memory_order(scorer, shape):
    values = np.asfortranarray(np.random.default_rng(0).random(shape, np.float32))
    np.testing.assert_array_equal(scorer.call(DOUBLES, "scale", {"values": values})["scaled"], values + values)


@pytest.mark.parametrize(
    ("version", "signature", "inputs"),
    [
        (ABSENT, "scale", ROWS),
        (DOUBLES, "unknown", ROWS),
        (DOUBLES, "scale", {}),
        (DOUBLES, "scale", {"values": np.ones((1, 1), np.float64)}),
        (DOUBLES, "pick", {"keys": np.ones(1, "i8"), "halves": np.ones(1, "f2"), "rows": np.array([5], "i4")}),
    ],
    ids=["version", "signature", "missing input", "type", "row out of range"],
)
def test_a_bad_request_is_refused_and_the_next_one_answered(scorer, version, signature, inputs):
    with pytest.raises(ScorerUnavailable):
        scorer.call(version, signature, inputs)
    assert scorer.call(DOUBLES, "scale", ROWS)["total"] == 10


def test_calls_go_on_while_another_version_loads(scorer):
    scorer.unload(TRIPLES)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(scorer.load, TRIPLES)
        while not loading.done():
            assert scorer.call(DOUBLES, "scale", ROWS)["scaled"][0, 0] == 2
        loading.result()
    assert scorer.call(TRIPLES, "scale", ROWS)["scaled"][0, 0] == 3


def test_an_unloaded_local_version_no_longer_answers(folder):
    scorer = LocalScorer(folder)
    scorer.load(DOUBLES)
    scorer.unload(DOUBLES)
    with pytest.raises(ScorerUnavailable, match="not loaded"):
        scorer.call(DOUBLES, "scale", ROWS)


@pytest.mark.parametrize("damaged", ["saved_model.pb", "variables/variables.index"])
def test_a_damaged_model_does_not_load(folder, tmp_path, damaged):
    shutil.copytree(folder / str(DOUBLES), tmp_path / "1")
    (tmp_path / "1" / damaged).write_bytes(b"damaged")
    with pytest.raises(ScorerUnavailable, match="Cannot load"):
        LocalScorer(tmp_path).load(1)


def test_loading_gives_up_on_a_version_that_never_comes(tmp_path):
    with TfServingDouble(tmp_path) as double, pytest.raises(ScorerUnavailable, match="not loaded"):
        GrpcScorer(double.address, load_timeout_s=0.2).load(1)


def test_the_client_recovers_when_the_server_is_back(folder):
    with TfServingDouble(folder) as double:
        scorer = GrpcScorer(double.address)
        scorer.load(DOUBLES)
    with pytest.raises(ScorerUnavailable):
        scorer.call(DOUBLES, "scale", ROWS)
    with TfServingDouble(folder, double.port):
        scorer.load(DOUBLES)
        assert scorer.call(DOUBLES, "scale", ROWS)["total"] == 10


def test_a_hanging_server_runs_into_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ScorerUnavailable, match="Deadline"):
        GrpcScorer(f"127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.2).call(1, "scale", ROWS)


def test_importing_serving_imports_no_heavy_library():
    modules = "serving.models.grpc_scorer, serving.models.local_scorer, "
    modules += "serving.vectors.milvus_index, serving.text.sentences"
    code = f"import sys, {modules}; print(*{{'tensorflow', 'pymilvus'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
