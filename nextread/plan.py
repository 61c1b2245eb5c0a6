"""What the processes of one service are told when they start."""

import socket
from pathlib import Path
from typing import Literal, get_args

import msgspec

from messages.events import stable_key
from nextread.settings import Settings

PLAN_VARIABLE = "NEXTREAD_PLAN"

Role = Literal["intake", "worker", "embedder", "trainer", "monitor", "feeds", "web"]
ROLES: tuple[Role, ...] = get_args(Role)
BACKGROUND: tuple[Role, ...] = ("embedder", "trainer", "monitor", "feeds")  # no list waits for these
BACKGROUND_NICENESS = 5  # a third of the share of a busy process beside it; at 15 it would be a thirtieth


class Plan(msgspec.Struct, frozen=True):
    settings: Settings  # with the addresses of the local servers filled in
    state: str  # a folder
    lists_from_ms: int
    in_lockstep: bool  # wait for vectors and models instead of doing without, as `simulate` does
    has_local_broker: bool
    secret: str  # signs the tokens of readers; the same on every node


def unique_name(folder: Path) -> str:
    """For the process that keeps this folder: the same after a restart, and another on each machine."""
    return f"{folder.name}-{stable_key(f'{socket.gethostname()} {folder}'):x}"
