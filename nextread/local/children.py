"""Child processes that are restarted when they die and never outlive their parent."""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from messages.errors import UserError
from messages.problems import Problem
from serving.disk import disk_problem

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 8 * 2**20
_GRACE_S = 5
_SETTLED_AFTER_S = 20
_MAX_FAILED_STARTS = 4
_LONGEST_PAUSE_S = 15
_STOPPED = (0, -signal.SIGTERM, -signal.SIGKILL)
_LOG_PREFIX = re.compile(r"^[\d :,-]+ ERROR [\w.]+: ")


def python_argv(module: str, *arguments: object) -> list[str]:
    """-P keeps the working directory off the path, where a `training/` folder would shadow ours."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def last_complaint(output: str) -> str:
    """The last line that is not part of a stack trace."""
    lines = [line for line in output.splitlines() if line and not line[0].isspace()]
    return _LOG_PREFIX.sub("", lines[-1])[:300] if lines else "no output"


@dataclass
class _Child:
    launch: Callable[[], subprocess.Popen[bytes]]
    process: subprocess.Popen[bytes]
    started_s: float
    is_essential: bool
    failed_starts: int = 0
    complaint: str = ""
    restart_at_s: float | None = None


class Supervisor:
    """A context manager. Each child has a process group of its own, so Ctrl-C reaches only the parent."""

    def __init__(self, logs: Path, forgiving: bool = True) -> None:
        """A forgiving one gives up only on an essential child that keeps dying right after its start."""
        self._may_give_up = True
        self._forgiving = forgiving
        self._logs = logs
        self._children: dict[str, _Child] = {}

    def __enter__(self) -> Self:
        self._logs.mkdir(parents=True, exist_ok=True)
        argv = python_argv("nextread.local.reaper")
        self._reaper = subprocess.Popen(argv, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for name in reversed(list(self._children)):
                self.stop(name)
        finally:
            self._reaper.communicate()  # after a second Ctrl-C it kills whatever is left

    def start(
        self,
        name: str,
        argv: Sequence[str | Path],
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        is_essential: bool = True,
    ) -> None:
        """`env` is added to the parent's environment."""
        if name in self._children:
            raise ValueError(f"{name} is already running")

        def launch() -> subprocess.Popen[bytes]:
            self._trim_log(name)
            with self.log_file(name).open("ab") as output:
                return subprocess.Popen(
                    argv,
                    env={**os.environ, **(env or {})},
                    cwd=cwd,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,  # not a session: Linux shares time evenly among those, whatever their niceness
                )

        self._children[name] = _Child(launch, launch(), time.monotonic(), is_essential)
        self._tell_reaper()

    def stop(self, name: str) -> None:
        if (child := self._children[name]).restart_at_s is None:
            child.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(_GRACE_S)
            _kill_group(child.process)
        del self._children[name]
        self._tell_reaper()

    def stop_together(self, names: Sequence[str]) -> None:
        for name in names:
            self._children[name].process.terminate()
        for name in names:
            self.stop(name)

    def pids(self) -> dict[str, int]:
        return {name: child.process.pid for name, child in self._children.items()}

    def log_file(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def watch(self) -> None:
        """Restarts the children that have died. Does not block: call it every second or so."""
        for name, child in self._children.items():
            self._trim_log(name)
            if child.restart_at_s is None and child.process.poll() is not None:
                self._note_end(name, child)
            if child.restart_at_s is not None and time.monotonic() >= child.restart_at_s:
                self._restart(child)

    def never_give_up(self) -> None:
        """Once the service has run, what stops a child is more likely an outage than a mistake in the settings."""
        self._may_give_up = not self._forgiving

    def is_failing(self, name: str) -> bool:
        child = self._children[name]
        is_settled = child.restart_at_s is None and time.monotonic() - child.started_s > _SETTLED_AFTER_S
        return bool(child.complaint) and not is_settled

    def problems(self) -> list[Problem]:
        failing = [(name, child) for name, child in self._children.items() if self.is_failing(name)]
        found = [Problem("role_failing", f"{name} has failed: {child.complaint}") for name, child in failing]
        return list(filter(None, [disk_problem(self._logs.parent), *found]))

    def wait_until(self, is_ready: Callable[[], bool], name: str, timeout_s: float = 180) -> None:
        """Watches all children until the child `name` is ready."""
        deadline_s = time.monotonic() + timeout_s
        while not is_ready():
            self.watch()
            if time.monotonic() > deadline_s:
                raise UserError(f"{name} was not ready after {timeout_s:.0f} s: see {self.log_file(name)}")
            time.sleep(0.05)

    def _note_end(self, name: str, child: _Child) -> None:
        _kill_group(child.process)
        was_stopped = child.process.returncode in _STOPPED  # which says nothing of whether it can start
        if self._forgiving and time.monotonic() - child.started_s > _SETTLED_AFTER_S:
            child.failed_starts = 0
        elif not (self._forgiving and was_stopped):
            child.failed_starts += 1
        child.complaint = ""
        with suppress(OSError):
            child.complaint = "" if was_stopped else last_complaint(self.log_file(name).read_text(errors="replace"))
        may_give_up = self._may_give_up and (child.is_essential or not self._forgiving)
        if child.failed_starts >= _MAX_FAILED_STARTS and may_give_up:
            raise UserError(f"{name} keeps failing: {child.complaint} (see {self.log_file(name)})")
        log.warning(
            "%s ended with status %d and will be restarted. %s", name, child.process.returncode, child.complaint
        )
        pauses = max(child.failed_starts - _MAX_FAILED_STARTS + 1, 0)
        child.restart_at_s = time.monotonic() + min(2 * pauses, _LONGEST_PAUSE_S)
        self._tell_reaper()

    def _restart(self, child: _Child) -> None:
        if not disk_problem(self._logs):
            with suppress(OSError):  # it is tried again at the next look
                child.process, child.started_s, child.restart_at_s = child.launch(), time.monotonic(), None
            self._tell_reaper()

    def _trim_log(self, name: str) -> None:
        """Copies and truncates, because the child keeps the file open."""
        path = self.log_file(name)
        with suppress(OSError):
            if path.stat().st_size > MAX_LOG_BYTES:
                shutil.copyfile(path, f"{path}.1")
                os.truncate(path, 0)

    def _living(self) -> list[int]:
        return [child.process.pid for child in self._children.values() if child.restart_at_s is None]

    def _tell_reaper(self) -> None:
        assert self._reaper.stdin is not None
        with suppress(BrokenPipeError):
            self._reaper.stdin.write(f"{' '.join(map(str, self._living()))}\n".encode())


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
