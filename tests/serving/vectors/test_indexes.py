"""The contract of a vector index. NEXTREAD_TEST_MILVUS aims it at your own Milvus."""

import os
import signal
import time
import uuid

import numpy as np
import pytest

from nextread.local.children import Supervisor
from nextread.local.milvus import start_milvus, wait_for_milvus
from nextread.local.ports import free_port
from serving.models.switch import _fetch_gently
from serving.vectors.cache import VectorCache
from serving.vectors.index import MARS_CANDIDATE, SEQUENCE, ArticleVectors, IndexUnavailable
from serving.vectors.lookups import Lookups
from serving.vectors.memory_index import MemoryIndex
from serving.vectors.milvus_index import TOKEN_VARIABLE, MilvusIndex
from serving.waiting import Lockstep
from tests.serving.milvus_relay import MilvusRelay
from tests.timeline import Timeline, article, view

DIMENSIONS = 4
# Neighbours that a comparison in floating point could not tell apart. A server's query never returns key 2**63 - 1.
BIG, BIG_TOO = 2**63 - 2, 2**63 - 3


def articles(keys, publishers=0, portals=0, seed=0) -> ArticleVectors:
    keys = np.array(keys, np.int64)
    vectors = np.random.default_rng(seed).normal(size=(len(keys), 3, DIMENSIONS)).astype(np.float32)
    return ArticleVectors(keys, keys // 2 + seed, keys * 0 + publishers, keys * 0 + portals, vectors)


def by_key(rows: ArticleVectors) -> list:
    return sorted(zip(*(column.tolist() for column in rows), strict=True))


def fetched(index, keys) -> ArticleVectors:
    index.wait_for_writes(1)
    return index.fetch(1, keys)


def everything(index, version=1, publisher=0, portal=0) -> list[int]:
    index.wait_for_writes(version)
    return sorted(index.search(version, SEQUENCE, np.ones((1, DIMENSIONS), np.float32), publisher, portal, 100)[0])


@pytest.fixture
def uri(request):
    return os.environ.get("NEXTREAD_TEST_MILVUS") or request.getfixturevalue("milvus_uri")


@pytest.fixture
def prefix():
    return f"1-nextread.test-{uuid.uuid4().hex}"


@pytest.fixture(params=["memory", "milvus"])
def index(request, prefix):
    index = MemoryIndex() if request.param == "memory" else MilvusIndex(request.getfixturevalue("uri"), prefix)
    index.create(1, DIMENSIONS)
    yield index
    for version in index.versions():
        index.drop(version)


def test_an_empty_version_finds_nothing(index):
    assert everything(index) == []
    assert index.fetch(1, [5]).vectors.shape == (0, 3, DIMENSIONS)
    index.upsert(1, articles([]))
    index.delete(1, [])
    assert index.fetch(1, []).keys.tolist() == []
    assert index.search(1, SEQUENCE, np.zeros((0, DIMENSIONS), np.float32), 0, 0, 5) == []


def test_rows_come_back_exactly_and_once(index):
    rows = articles([BIG, BIG_TOO, 0], publishers=BIG, portals=3)
    index.upsert(1, rows)
    assert by_key(fetched(index, np.array([0, BIG, 404, BIG]))) == by_key(rows.take([0, 2]))


def test_the_last_write_of_a_key_wins(index):
    index.upsert(1, articles([1, 2]))
    edits = articles([2, 2], portals=9, seed=1)
    index.upsert(1, edits)
    assert by_key(fetched(index, [2])) == by_key(edits.take([1]))
    assert everything(index) == [1, 2]
    assert everything(index, portal=8) == [1]


def test_a_deleted_article_is_gone_until_it_is_written_again(index):
    rows = articles([1, 2, 3])
    index.upsert(1, rows)
    index.delete(1, [1, 1, 404])
    assert everything(index) == [2, 3]
    assert by_key(fetched(index, [1, 2, 3])) == by_key(rows.take([1, 2]))
    index.delete(1, [2])
    index.upsert(1, articles([1]))
    assert everything(index) == [1, 3]


def test_searches_stay_exact_through_many_edits_and_deletions(uri, prefix):
    indexes, random = (MilvusIndex(uri, prefix), MemoryIndex()), np.random.default_rng(0)
    for index in indexes:
        index.create(1, DIMENSIONS)
    for step, size in enumerate([900, 900, 3, 700, 2, 800, 900, 5]):  # Lite leaves the small writes unflushed
        rows = articles(random.permutation(1500)[:size], portals=random.integers(40, size=size), seed=step)
        queries, gone = random.normal(size=(3, DIMENSIONS)).astype(np.float32), random.integers(1500, size=size // 4)
        [nearest, *_] = indexes[1].search(1, SEQUENCE, queries, 0, 0, 2)
        for index in indexes:
            index.upsert(1, rows)
            index.delete(1, [*gone, *nearest])
            index.wait_for_writes(1)
        for portal, limit in (0, 1), (0, 40), (7, 10), (7, 500):
            found, expected = (index.search(1, SEQUENCE, queries, 0, portal, limit) for index in indexes)
            assert found == expected
    indexes[0].drop(1)


def test_publisher_and_portal_must_match_where_both_sides_name_one(index):
    index.upsert(1, articles([1, 2, 3, 4, 5], [0, BIG, BIG, BIG_TOO, 0], [0, 0, 7, 7, 8]))
    assert everything(index) == [1, 2, 3, 4, 5]
    assert everything(index, publisher=BIG) == [1, 2, 3, 5]
    assert everything(index, portal=7) == [1, 2, 3, 4]
    assert everything(index, publisher=BIG, portal=8) == [1, 2, 5]


@pytest.mark.parametrize("space", [MARS_CANDIDATE, SEQUENCE])
def test_search_is_exact_under_a_selective_filter(index, space):
    rows = articles(range(3000), portals=np.arange(3000) % 50 + 1)
    index.upsert(1, rows)
    index.upsert(1, rows.take([6, 56]))
    index.wait_for_writes(1)
    queries = np.random.default_rng(1).normal(size=(300, DIMENSIONS)).astype(np.float32)
    in_portal = range(6, 3000, 50)
    expected = [sorted(in_portal, key=lambda key: -np.dot(rows.vectors[key, space], query))[:3] for query in queries]
    assert index.search(1, space, queries, 0, 7, 3) == expected


def test_more_keys_than_one_request_may_return(index):
    rows = articles(range(16_500))
    index.upsert(1, rows)
    assert by_key(fetched(index, rows.keys)) == by_key(rows)


def test_versions_are_kept_apart(index):
    index.upsert(1, articles([1]))
    index.create(10, DIMENSIONS)
    index.create(1, DIMENSIONS)
    index.upsert(10, articles([2]))
    assert (index.versions(), everything(index, 1), everything(index, 10)) == ([1, 10], [1], [2])
    index.drop(1)
    index.drop(1)
    assert index.versions() == [10]
    with pytest.raises(IndexUnavailable):
        index.fetch(1, [1])
    with pytest.raises(IndexUnavailable):
        index.wait_for_writes(1)


def test_clients_share_a_prefix_and_nothing_else(uri, prefix):
    writer = MilvusIndex(uri, prefix)
    writer.create(1, DIMENSIONS)
    writer.upsert(1, articles([1]))
    assert everything(MilvusIndex(uri, prefix)) == [1]
    assert MilvusIndex(uri, prefix[:-1]).versions() == []
    writer.drop(1)


@pytest.fixture
def relay(milvus_uri):
    with MilvusRelay(milvus_uri) as relay:
        yield relay


@pytest.fixture
def remote(relay, prefix):
    index = MilvusIndex(relay.uri, prefix)
    index.create(1, DIMENSIONS)
    yield index
    index.drop(1)


def test_a_swap_gets_every_vector_in_small_pieces_with_one_strong_read(relay, remote):
    rows = articles(range(1, 201))
    remote.upsert(1, rows)
    assert by_key(_fetch_gently(remote, 1, rows.keys, 0)) == by_key(rows)
    assert relay.reads == ["Strong", "Bounded", "Bounded", "Bounded", "Bounded"]


def test_a_replay_makes_no_strong_read_after_that_of_the_swap(relay, remote):
    timeline = Timeline()
    timeline.lists([article("a", title="Rain"), article("b", title="Sun"), view("reader", "a")])
    catalogue = timeline.engine.catalogue
    rows = np.array([catalogue.rows["a"], catalogue.rows["b"]], np.int32)
    written = articles(catalogue.facts["key"][rows])._replace(text_keys=catalogue.facts["text_key"][rows])
    remote.upsert(1, written)
    remote.wait_for_writes(1)
    cache = VectorCache(catalogue, DIMENSIONS)
    lookups = Lookups(timeline.engine, remote, 1, cache, Lockstep())
    lookups.need_vectors(rows[:1])
    lookups.need_vectors(rows[1:])
    lookups.need_neighbours([(int(rows[0]), 0)] * 1024, np.ones((1024, DIMENSIONS), np.float32))
    lookups.poll()
    assert cache.get(rows).tolist() == written.vectors.tolist()
    assert relay.reads == ["Strong", "Bounded", "Bounded", "Bounded", "Bounded"]  # two fetches and two searches


@pytest.mark.parametrize(("is_lite", "sizes"), [(False, [10, 10, 4]), (True, [24])])
def test_a_server_gets_ten_queries_a_request_and_lite_all_at_once(relay, remote, is_lite, sizes):
    relay.is_lite = is_lite
    rows = articles([1, 2])
    rows.vectors[:, SEQUENCE] = [[1, 0, 0, 0], [0, 1, 0, 0]]
    remote.upsert(1, rows)
    remote.wait_for_writes(1)
    assert remote.search(1, SEQUENCE, rows.vectors[[0, 1, 1] * 8, SEQUENCE], 0, 0, 1) == [[1], [2], [2]] * 8
    assert relay.search_sizes == sizes


def test_a_failure_is_one_line_without_the_token(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "root:swordfish")
    with pytest.raises(IndexUnavailable, match=r"^Milvus at http://127\.0\.0\.1[^\n]*$") as failure:
        MilvusIndex(f"http://127.0.0.1:{free_port()}", "test", timeout_s=0.2).versions()
    assert "swordfish" not in str(failure.value)


def test_lite_keeps_its_rows_and_its_clients_through_a_hang_and_a_kill(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        uri = start_milvus(supervisor, tmp_path / "data")
        wait_for_milvus(supervisor, uri)
        index = MilvusIndex(uri, "test", timeout_s=1)
        index.create(1, DIMENSIONS)
        index.upsert(1, articles([1, 2, 3]))
        index.delete(1, [2])
        for blow in (signal.SIGSTOP, signal.SIGKILL):
            os.kill(supervisor.pids()["milvus"], blow)
            time.sleep(0.1)
            with pytest.raises(IndexUnavailable):
                everything(index)

        def answers() -> bool:
            try:
                return index.versions() == [1]
            except IndexUnavailable:
                return False

        supervisor.wait_until(answers, "milvus")
        assert everything(index) == [1, 3]
