"""State that is saved and restored goes on as if nothing had happened, also in other code."""

import os
import signal
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from messages.events import Forget, Rule, Withdrawal
from messages.experiments import ExperimentSettings
from ranking.engine import Engine
from ranking.state.histories import RecentReaders
from ranking.stored import Stored, to_arrays
from replay.newsroom import generate
from serving import snapshots
from serving.snapshots import Snapshot
from streams.monitor.evaluation import OnlineEvaluation
from streams.monitor.state import MonitorState
from streams.worker.signals import SavedSignals
from tests.running import eventually
from tests.timeline import Timeline, restored, stored_bytes
from training.learner import LearnerState
from training.settings import TrainingSettings

NEWSROOM = generate(days=2, readers=400)


def test_an_engine_from_its_snapshot_gives_the_same_candidates_and_features(tmp_path):
    events, [first, second, *_] = NEWSROOM.events(), NEWSROOM.articles
    edits = [Rule("r", "block", first.article_id), Withdrawal(second.article_id), Forget(events[-1].user_id)]
    half, running, resumed = len(events) // 2, Timeline(), Timeline()
    running.lists([*events[:half], *edits])
    Snapshot(tmp_path / "signals.npz").save(SavedSignals(running.engine))
    resumed.engine = Snapshot(tmp_path / "signals.npz").load(SavedSignals(Engine())).engine
    resumed.readers = restored(running.readers, RecentReaders())
    for expected, step in zip(running.steps(events[half:]), resumed.steps(events[half:]), strict=True):
        np.testing.assert_array_equal(step.articles, expected.articles)
        np.testing.assert_array_equal(step.features, expected.features)
    assert stored_bytes(resumed.engine) == stored_bytes(running.engine)


def test_the_stored_names_and_shapes_are_those_of_the_format():
    """Add a line for a new value. A line that changes or goes needs a new format, and a migration."""
    states = {
        "worker": SavedSignals(Engine()),
        "trainer": LearnerState(TrainingSettings(), "fused"),
        "monitor": MonitorState(OnlineEvaluation("fused", ExperimentSettings())),
    }
    lines = [
        f"{role}/{path} {','.join(array.dtype.names or [array.dtype.name])} {list(array.shape[1:])}"
        for role, state in states.items()
        for path, array in to_arrays(state).items()
        if not path.startswith("engine/past/") and (role, path[:7]) != ("trainer", "engine/")
    ]
    assert lines == Path(__file__).with_name(f"snapshot_format_{snapshots.FORMAT_VERSION}.txt").read_text().splitlines()


@dataclass
class Before:
    kept: Stored[dict[str, int]] = field(default_factory=dict)
    dropped: Stored[int] = 0
    records: Stored[np.ndarray] = field(default_factory=lambda: np.array([(1, 2)], [("a", "i4"), ("b", "i4")]))


@dataclass
class After:
    added: Stored[int] = 7
    kept: Stored[dict[str, int]] = field(default_factory=dict)
    records: Stored[np.ndarray] = field(default_factory=lambda: np.zeros(0, [("b", "i8"), ("c", "f4")]))


def test_values_and_fields_may_be_added_and_removed(tmp_path):
    (snapshot := Snapshot(tmp_path / "state.npz")).save(Before({"x": 1}, 5))
    after = snapshot.load(After())
    assert (after.added, after.kept, after.records.tolist()) == (7, {"x": 1}, [(2, 0.0)])


@pytest.mark.parametrize("harm", ["emptied", "cut", "flipped", "newer", "other settings"])
def test_an_unusable_snapshot_is_no_snapshot(tmp_path, monkeypatch, harm):
    Snapshot(path := tmp_path / "state.npz").save(Before({"marker": 1}))
    saved = path.read_bytes()
    path.write_bytes(
        {"emptied": b"", "cut": saved[:500], "flipped": saved.replace(b"marker", b"market")}.get(harm, saved)
    )
    monkeypatch.setattr(snapshots, "FORMAT_VERSION", snapshots.FORMAT_VERSION - (harm == "newer"))
    assert Snapshot(path, "other" * (harm == "other settings")).load(Before()) is None


def test_a_snapshot_in_the_background_holds_the_state_of_its_beginning(tmp_path):
    snapshot, state = Snapshot(tmp_path / "state.npz"), Before({"x": 1})
    snapshot.begin_saving(state)
    state.kept["x"], state.records["a"] = 2, 9
    eventually(lambda: not snapshot.poll(), "the snapshot")
    saved = snapshot.load(Before())
    assert (saved.kept, saved.records.tolist(), snapshot.problem) == ({"x": 1}, [(1, 2)], None)


@pytest.mark.parametrize(
    "failure", [lambda _: os.kill(os.getpid(), signal.SIGKILL), lambda _: Path("/no/such/file").stat(), lambda _: 1 / 0]
)
def test_a_failure_in_the_background_is_reported_and_the_snapshot_before_stays(tmp_path, monkeypatch, failure):
    (snapshot := Snapshot(tmp_path / "state.npz")).save(Before({"x": 1}))
    monkeypatch.setattr(snapshots, "to_arrays", failure)
    snapshot.begin_saving(Before({"x": 2}))
    eventually(lambda: not snapshot.poll(), "the failure")
    assert snapshot.problem.kind == "snapshot_failed"
    assert snapshot.load(Before()).kept == {"x": 1}
    assert [path.name for path in tmp_path.iterdir()] == ["state.npz"]


def test_a_save_replaces_one_that_hangs_in_the_background(tmp_path, monkeypatch):
    snapshot = Snapshot(tmp_path / "state.npz")
    with monkeypatch.context() as patched:
        patched.setattr(snapshots, "to_arrays", lambda _: signal.pause())
        snapshot.begin_saving(Before({"x": 1}))
    assert snapshot.poll()
    snapshot.save(Before({"x": 2}))
    assert not snapshot.poll() and snapshot.load(Before()).kept == {"x": 2}


def test_the_snapshot_before_is_freed_but_not_by_the_caller(tmp_path, monkeypatch):
    freed = tmp_path / "state.npz (deleted)"

    def held():
        return [link for link in Path("/proc/self/fd").iterdir() if link.resolve() == freed]

    (snapshot := Snapshot(tmp_path / "state.npz")).save(Before({"x": 1}))
    closers = []
    monkeypatch.setattr(snapshots, "Thread", lambda target, **_: SimpleNamespace(start=lambda: closers.append(target)))
    snapshot.save(Before({"x": 2}))
    assert len(held()) == 1
    closers[0]()
    assert not held() and snapshot.load(Before()).kept == {"x": 2}
