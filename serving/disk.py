"""Whether a folder's disk has room."""

import shutil
from pathlib import Path

from messages.problems import Problem

_RESERVE_BYTES = 32 * 2**20  # Kafka halts at its first failed write, so writing stops before that


def disk_problem(folder: Path) -> Problem | None:
    if shutil.disk_usage(folder).free >= _RESERVE_BYTES:
        return None
    return Problem("disk_full", f"The disk of {folder} is full: make room, and nextread goes on by itself")
