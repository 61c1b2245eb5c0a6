from pathlib import Path

from messages.events import Article, Event, Forget, Pageview, stable_key
from serving.models.versions import ModelFolder
from tests.timeline import stored_bytes
from training.learner import Learner
from training.settings import TrainingSettings

NOON_MS = 1_709_553_600_000


def test_a_deleted_reader_leaves_all_that_training_draws_on(tmp_path: Path) -> None:
    learner = Learner(TrainingSettings(), "fused", ModelFolder(tmp_path), lambda *_: None)
    events: list[Event] = [Article(str(n)) for n in range(4)]
    events += [Pageview(reader, str(n), NOON_MS + n) for n in range(3) for reader in ("the-leaver", "the-stayer")]
    learner.take_in([*events, Forget("the-leaver"), Pageview("the-stayer", "3", NOON_MS + 3)])

    state, stayer = learner.state, stable_key("the-stayer")
    assert state.reads.before(100, 100)["reader"].tolist() == [stayer] * 4
    assert state.examples.records["reader"][state.examples.oldest_first()].tolist() == [stayer] * 3
    saved = stored_bytes(state)
    for reader, is_kept in (("the-leaver", False), ("the-stayer", True)):
        assert (reader.encode() in saved) == is_kept
        assert (stable_key(reader).to_bytes(8, "little") in saved) == is_kept
