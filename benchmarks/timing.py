"""Clocks, memory, and a fresh process for what must not share one."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil


def seconds_of(action: Callable[..., object], *arguments: object) -> float:
    began_s = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began_s


def calls_a_second(action: Callable[[], object], duration_s: float) -> float:
    """Calls it at least once."""
    calls, spent_s = 0, 0.0
    while spent_s < duration_s:
        calls, spent_s = calls + 1, spent_s + seconds_of(action)
    return calls / spent_s


def own_memory_mib(pid: int | None = None) -> float:
    """Without the pages of files, which the system drops as it likes: that would hide a growth."""
    memory = psutil.Process(pid).memory_info()
    return (memory.rss - memory.shared) / 2**20


def in_own_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def in_turns[Result](rounds: int, *turns: Callable[[], Result]) -> list[list[Result]]:
    """The results of each, after a round that does not count. A drift in the machine's speed then hits all alike."""
    results = [[turn() for turn in turns] for _ in range(1 + rounds)]
    return [list(own) for own in zip(*results[1:], strict=True)]
