"""The first release kept the monitor's state as a pickle. It holds counts that the topics may have lost."""

import logging
import pickle
import shutil
from pathlib import Path
from typing import Any

from numpy.lib.recfunctions import require_fields

from messages.events import Forget, stable_key
from ranking.evaluation.experiment import ShownList, Visit
from ranking.evaluation.experiment_report import SUMS, Cell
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
    except pickle.UnpicklingError, EOFError:
        log.warning("%s is damaged; its state is rebuilt", path)
    if not snapshot.problem:
        path.unlink()


def _converted(old: Any) -> MonitorState:
    evaluation, experiment = old.tally, old.tally.trial
    old.evaluation, evaluation.experiment, experiment.settings = evaluation, experiment, experiment.experiment
    old.offset = old.journal_offset
    # The intake now puts the impressions in the journal, from the topic's start. One that is counted again is known.
    evaluation.impressions_from_ms = min([old.read_until_ms, *(waiting[1] for waiting in evaluation._waiting)])
    scopes: Any = _Old()
    scopes.numbers, evaluation._baseline._scopes = evaluation._baseline._scopes, scopes
    _convert_readers(experiment)
    state = MonitorState(OnlineEvaluation("fused", experiment.settings))
    _copy(old, state)
    for _, user_id in old.deletions:
        state.evaluation.add_other(Forget(user_id), 0)
    return state


def _convert_readers(old: Any) -> None:
    readers = {stable_key(user_id): reader for user_id, reader in old._readers.items()}
    keys, visits = {id(reader): key for key, reader in readers.items()}, dict[int, list[Visit]]()
    old._list_count, old._visits = old._lists, visits
    old._lists = {
        key: {name: ShownList(shown.group, _cell(shown.cell), shown.clicked) for name, shown in reader.lists.items()}
        for key, reader in readers.items()
    }
    old._cells = {_cell(cell): require_fields(sums, SUMS) for cell, sums in old._cells.items()}
    endings, old._endings = old._endings, []
    for clicked_ms, reader in endings:
        if (key := keys.get(id(reader))) is not None and reader.visits:
            visit = reader.visits.pop(0)
            converted = Visit(clicked_ms, _cell(visit.origin.cell), visit.click, visit.latest, visit.bounced)
            visits.setdefault(key, []).append(converted)
            old._endings.append((clicked_ms, key))


def _cell(old: tuple[str, str] | None) -> Cell | None:
    """What it counted stands under no placement, not even that of the lists without one."""
    return (*old, "") if old else None


def _copy(old: Any, new: object) -> None:
    for name in stored_fields(new).keys() & vars(old).keys():
        if isinstance(value := getattr(old, name), _Old):
            _copy(value, getattr(new, name))
        else:
            setattr(new, name, value)
