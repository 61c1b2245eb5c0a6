import pytest

from nextread.local.ports import free_port
from serving.grpc_options import channel_options
from serving.models.grpc_scorer import GrpcScorer
from serving.models.scorer import ScorerUnavailable
from serving.vectors.milvus_index import MilvusIndex
from tests.serving.milvus_relay import MilvusRelay
from tests.serving.tf_serving_double import TfServingDouble


@pytest.fixture(params=["https_proxy", "http_proxy", "grpc_proxy"])
def closed_proxy(request, monkeypatch):
    for name in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(request.param, f"http://127.0.0.1:{free_port()}")


def test_milvus_on_loopback_is_reached_past_a_proxy(milvus_uri, closed_proxy):
    with MilvusRelay(milvus_uri) as relay:  # a new address, as pymilvus would reuse a connection to a known one
        assert MilvusIndex(relay.uri, "unused", timeout_s=1).versions() == []


def test_tf_serving_on_loopback_is_reached_past_a_proxy(tmp_path, closed_proxy):
    with TfServingDouble(tmp_path) as double, pytest.raises(ScorerUnavailable, match="not loaded"):
        GrpcScorer(double.address, load_timeout_s=0).load(1)


@pytest.mark.parametrize(
    ("address", "uses_proxy"),
    [
        ("localhost:8500", False),
        ("[::1]:8500", False),
        ("dns:///127.0.0.2:8500", False),
        ("https://me:secret@LOCALHOST:19530/news", False),
        ("tf-serving:8500", True),
        ("https://localhost.example.com", True),
        ("http://192.0.2.1:19530", True),
    ],
)
def test_only_loopback_bypasses_the_proxy(address, uses_proxy):
    assert channel_options(address)["grpc.enable_http_proxy"] == uses_proxy
