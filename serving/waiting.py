"""Whether lists wait for a model and for vectors. It is the one difference between live traffic and a replay."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Protocol

log = logging.getLogger(__name__)

_LONGEST_WAIT_S = 120
_PAGEVIEWS_A_SECOND = 1024


class Waiting(Protocol):
    def executor(self) -> Executor:
        """For jobs that talk to a server, one at a time."""

    def attempts(self) -> Iterator[None]:
        """One item for each further try at what a list lacks."""

    def now_s(self, pageviews: int) -> float:
        """The clock that spaces jobs out, after so many pageviews."""

    def pause_s(self, seconds: float) -> float:
        """How much to take of a pause that leaves room for the lists."""

    def tolerate(self, error: Exception) -> None:
        """Lists could go on without what has failed."""


class NeverWait:
    """Live: jobs run in the background, and a list makes do with what is there."""

    def executor(self) -> Executor:
        return ThreadPoolExecutor(1)

    def attempts(self) -> Iterator[None]:
        return iter(())

    def now_s(self, pageviews: int) -> float:
        return time.monotonic()

    def pause_s(self, seconds: float) -> float:
        return seconds

    def tolerate(self, error: Exception) -> None:
        log.warning("%s", error)


class Lockstep:
    """A replay: every job ends before the next batch, so that any speed gives the same lists."""

    def executor(self) -> Executor:
        return _InlineExecutor()

    def attempts(self) -> Iterator[None]:
        deadline_s = time.monotonic() + _LONGEST_WAIT_S
        while time.monotonic() < deadline_s:
            yield
            time.sleep(0.05)
        raise TimeoutError(f"Articles got no vectors in {_LONGEST_WAIT_S} s")

    def now_s(self, pageviews: int) -> float:
        return pageviews / _PAGEVIEWS_A_SECOND

    def pause_s(self, seconds: float) -> float:
        return 0.0

    def tolerate(self, error: Exception) -> None:
        raise error


class _InlineExecutor(Executor):
    def submit(self, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(job(*arguments, **options))
        except Exception as error:
            future.set_exception(error)
        return future
