import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from messages.errors import UserError
from nextread.local import children
from nextread.local.children import Supervisor, python_argv

SLEEP = ["sleep", "600"]


def until(condition) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_children_are_stopped_in_reverse_order(tmp_path):
    script = 'trap "echo $NAME >> order; exit" TERM; touch $NAME; sleep 600 & wait'
    with Supervisor(tmp_path) as supervisor:
        for name in ("first", "second"):
            supervisor.start(name, ["sh", "-c", script], {"NAME": name}, cwd=tmp_path)
            until((tmp_path / name).exists)
            assert os.getpgid(supervisor.pids()[name]) != os.getpgrp()
    assert (tmp_path / "order").read_text().split() == ["second", "first"]


def test_a_stubborn_child_is_killed_with_its_own_children(tmp_path, monkeypatch):
    monkeypatch.setattr(children, "_GRACE_S", 0.1)
    with Supervisor(tmp_path) as supervisor:
        supervisor.start("stubborn", ["sh", "-c", "trap '' TERM; sleep 600 & echo $!; wait"])
        until(supervisor.log_file("stubborn").read_text)
        child = supervisor.pids()["stubborn"]
    assert has_ended(child)
    until(lambda: has_ended(int(supervisor.log_file("stubborn").read_text())))


def test_a_killed_child_is_restarted_however_often(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        supervisor.start("worker", SLEEP)
        seen = set()
        while len(seen) < 10:
            seen.add(pid := supervisor.pids()["worker"])
            os.kill(pid, signal.SIGKILL)
            supervisor.wait_until(lambda: supervisor.pids()["worker"] not in seen, "worker")
        assert not has_ended(supervisor.pids()["worker"])


def test_a_child_that_cannot_start_is_reported_in_its_own_words(tmp_path):
    with Supervisor(tmp_path) as supervisor, pytest.raises(UserError, match=r"worker keeps failing: disk full \(see"):
        supervisor.start("worker", ["sh", "-c", "echo starting; echo disk full >&2; echo '  at Main'; exit 1"])
        supervisor.wait_until(lambda: False, "worker")


def test_children_do_not_outlive_a_parent_killed_outright(tmp_path):
    code = f"""
import pathlib, time
from nextread.local.children import Supervisor
with Supervisor(pathlib.Path({str(tmp_path)!r})) as supervisor:
    supervisor.start("child", {SLEEP})
    print(supervisor.pids()["child"], flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert not has_ended(child)
        parent.kill()
    until(lambda: has_ended(child))


def test_a_long_log_is_set_aside_while_the_child_writes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(children, "MAX_LOG_BYTES", 100)
    script = "printf %200s; until [ -e go ]; do sleep 0.01; done; echo later; sleep 600"
    with Supervisor(tmp_path) as supervisor:
        supervisor.start("loud", ["sh", "-c", script], cwd=tmp_path)
        supervisor.wait_until((tmp_path / "loud.log.1").exists, "loud")
        (tmp_path / "go").touch()
        until((tmp_path / "loud.log").read_text)
    assert (tmp_path / "loud.log").read_text() == "later\n"


def test_the_working_directory_cannot_shadow_our_packages(tmp_path):
    (tmp_path / "messages").mkdir()
    (tmp_path / "messages" / "__init__.py").write_text("raise SystemExit('shadowed')")
    assert subprocess.run(python_argv("messages.errors"), cwd=tmp_path).returncode == 0


def test_a_failing_child_is_reported_and_stops_nothing_if_it_is_not_essential_or_has_run(tmp_path):
    failing = ["sh", "-c", "echo no model >&2; exit 1"]
    with Supervisor(tmp_path) as supervisor:
        supervisor.start("trainer", failing, is_essential=False)
        supervisor.wait_until(lambda: supervisor.log_file("trainer").read_text().count("no model") == 5, "trainer")
        supervisor.never_give_up()
        supervisor.start("worker", failing)
        supervisor.wait_until(lambda: supervisor.log_file("worker").read_text().count("no model") == 5, "worker")
        assert [problem.cause for problem in supervisor.problems()] == [
            "trainer has failed: no model",
            "worker has failed: no model",
        ]
