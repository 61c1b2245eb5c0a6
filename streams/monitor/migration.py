"""The first release kept the monitor's state as a pickle. It holds counts that the topics may have lost."""

import logging
import pickle
import shutil
from pathlib import Path
from typing import Any

from messages.events import Forget, stable_key
from ranking.evaluation.experiment import ShownList, Visit
from ranking.stored import stored_fields
from serving.snapshots import Snapshot
from streams.monitor.evaluation import OnlineEvaluation
from streams.monitor.state import MonitorState

log = logging.getLogger(__name__)

FIRST_RELEASE_SNAPSHOT = "tally.pickle"
_HEADER_BYTES = 16
_PLAIN_DATA = ("collections", "messages.events", "messages.experiments", "msgspec", "numpy")


class _Old(dict[Any, Any]):
    """Stands in for any class of that release, and only holds its attributes."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if module.startswith(_PLAIN_DATA) else _Old


def move_first_release(states: Path, journal_identity: str, state: Path) -> None:
    """That release named its folder of state for the journal alone."""
    if (counts := states / f"{journal_identity}-2" / "monitor").exists():
        state.mkdir(exist_ok=True)
        shutil.rmtree(state / counts.name, ignore_errors=True)
        counts.rename(state / counts.name)


def migrate_first_release(folder: Path, snapshot: Snapshot) -> None:
    path = folder / FIRST_RELEASE_SNAPSHOT
    if not path.exists():
        return
    try:
        with path.open("rb") as file:
            file.seek(_HEADER_BYTES)
            snapshot.save(_converted(_Unpickler(file).load()))
    except (pickle.UnpicklingError, EOFError):
        log.warning("%s is damaged; its state is rebuilt", path)
    if not snapshot.problem:
        path.unlink()


def _converted(old: Any) -> MonitorState:
    evaluation, experiment = old.tally, old.tally.trial
    old.evaluation, evaluation.experiment, experiment.settings = evaluation, experiment, experiment.experiment
    old.offset = old.journal_offset
    old.deletions = [(offset, Forget(user_id)) for offset, user_id in old.deletions]
    scopes: Any = _Old()
    scopes.numbers, evaluation._baseline._scopes = evaluation._baseline._scopes, scopes
    _convert_readers(experiment)
    state = MonitorState(OnlineEvaluation("fused", experiment.settings))
    _copy(old, state)
    return state


def _convert_readers(old: Any) -> None:
    readers = {stable_key(user_id): reader for user_id, reader in old._readers.items()}
    keys, visits = {id(reader): key for key, reader in readers.items()}, dict[int, list[Visit]]()
    old._list_count, old._visits = old._lists, visits
    old._lists = {
        key: {name: ShownList(shown.group, shown.cell, shown.clicked) for name, shown in reader.lists.items()}
        for key, reader in readers.items()
    }
    endings, old._endings = old._endings, []
    for clicked_ms, reader in endings:
        if (key := keys.get(id(reader))) is not None and reader.visits:
            visit = reader.visits.pop(0)
            converted = Visit(clicked_ms, visit.origin.cell, visit.click, visit.latest, visit.bounced)
            visits.setdefault(key, []).append(converted)
            old._endings.append((clicked_ms, key))


def _copy(old: Any, new: object) -> None:
    for name in stored_fields(new).keys() & vars(old).keys():
        if isinstance(value := getattr(old, name), _Old):
            _copy(value, getattr(new, name))
        else:
            setattr(new, name, value)
