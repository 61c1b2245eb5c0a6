"""What the processes of one service are told when they start."""

from typing import Literal, get_args

import msgspec

from nextread.settings import Settings

PLAN_VARIABLE = "NEXTREAD_PLAN"

Role = Literal["intake", "worker", "embedder", "trainer", "monitor", "web"]
ROLES: tuple[Role, ...] = get_args(Role)


class Plan(msgspec.Struct, frozen=True):
    settings: Settings  # with the addresses of the local servers filled in
    state: str  # a folder
    lists_from_ms: int
    patient: bool  # wait for vectors and models instead of doing without, as `simulate` does
