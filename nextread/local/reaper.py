"""Kills the supervisor's children if it dies without stopping them, as under kill -9.

Each line of standard input lists the process groups now alive. The input ends when the supervisor does.
"""

import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    groups: list[str] = []
    for line in sys.stdin:
        groups = line.split()
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(int(group), signal.SIGKILL)


if __name__ == "__main__":
    main()
