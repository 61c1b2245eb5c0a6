"""`nextread run` as users start it, and plain Kafka clients beside it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import msgspec
import numpy as np
import psutil

from messages.errors import UserError
from messages.events import Pageview
from nextread.local.folder import DataFolder
from ranking.engine import Engine
from ranking.sources.protocol import Quotas
from ranking.state.histories import Reader
from serving.snapshots import Snapshot
from streams.kafka.clients import KafkaSettings
from streams.kafka.reading import read_to_end
from streams.status.board import StatusBoard
from streams.worker.signals import SavedSignals

NEXTREAD = [sys.executable, "-P", "-m", "nextread"]


def nextread(*arguments, env=None, command=NEXTREAD, **options):
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, env=os.environ | (env or {}), **options
    )


def eventually(condition, what, timeout_s=300):
    """The limit only ends a test that would otherwise hang."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        with suppress(UserError):
            if result := condition():
                return result
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        time.sleep(0.1)


def messages_of(kafka, topic):
    return [json.loads(message.value()) for batch in read_to_end(kafka, topic) for message in batch]


class Running:
    def __init__(self, folder, *options, env=None, command=NEXTREAD):
        self.folder = folder
        self._command = [*command, "run", "--data-dir", str(folder), *map(str, options)]
        self._env = os.environ | (env or {})
        self._board = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, kind, *_):
        self.stop()
        for log in sorted((self.folder / "logs").glob("*.log")) if kind else ():
            print(f"--- {log}\n{log.read_text()[-3000:]}")

    def start(self):
        self.process = subprocess.Popen(self._command, env=self._env)
        self.kafka = msgspec.convert(eventually(self._endpoints, "the service to start")["kafka"], KafkaSettings)
        self._board = None

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(120)

    def pids(self):
        return self._endpoints()["pids"]

    def url(self):
        return json.loads((self.folder / "endpoints.json").read_bytes())["http"]

    def milvus(self):
        return self._endpoints()["service"]["milvus"]

    def kill(self, name):
        with suppress(ProcessLookupError):
            os.kill(self.pids()[name], signal.SIGKILL)

    def kill_everything(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.stop(signal.SIGKILL)
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        eventually(lambda: not any(map(is_alive, children)), "the processes to die")

    def summary(self):
        self._board = self._board or StatusBoard(self.kafka, timeout_s=2)
        return self._board.summary()

    def stop_watching(self):
        """Until the next summary."""
        self._board.close()
        self._board = None

    def settle(self, workers=None, timeout_s=300):
        """Waits until everything that Kafka holds has been handled."""

        def is_settled():
            assert self.process.poll() is None, "the service has ended"
            summary = self.summary()
            return summary.ready and summary.lag == 0 and workers in (None, summary.workers) and summary

        return eventually(is_settled, "the lag to reach 0", timeout_s)

    def lists(self):
        return messages_of(self.kafka, self.kafka.topics.recommendations)

    def _endpoints(self):
        assert self.process.poll() is None, "the service has ended"
        return DataFolder(self.folder).read_endpoints()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def read_counts(folder):
    """For each worker that has stopped there: how many readers it has counted of each article that may be shown."""
    found = []
    for path in folder.glob("state/*/worker-*/signals.npz"):
        engine = Snapshot(path).load(SavedSignals(Engine())).engine
        probe, size = Pageview("someone new", "no such article", engine.clock.now_ms), len(engine.catalogue)
        candidates = engine.revisit([probe], lambda _: Reader(), Quotas(size, newest=size, distinct_stories=False))
        counts = np.exp(candidates.feature("reads_ever")[0]).round().astype(int)
        pairs = zip(candidates.articles[0], counts, strict=True)
        found.append({engine.catalogue.ids[row]: count for row, count in pairs if row and count})
    assert found
    return found
