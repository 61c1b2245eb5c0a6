"""An A/B test: its groups, and who is in which."""

from typing import Annotated, Literal

import msgspec

from messages.events import stable_key
from messages.parsing.values import Id
from messages.placements import Goal
from messages.recommendations import Strategy

EXISTING = "existing"  # the site shows its own recommender's list, so ours has no items
FIRST_TIME = "first-time"
GroupStrategy = Strategy | Literal["existing"]


class Group(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Id
    strategy: GroupStrategy
    weight: Annotated[float, msgspec.Meta(gt=0, le=1e6)] = 1.0
    goal: Goal | None = None  # in place of the placement's


class ExperimentSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """No experiment runs without groups. Another name deals the readers anew."""

    name: str = "experiment"
    groups: tuple[Group, ...] = ()
    # If set, a list for a reader who has read one article at most is in the group FIRST_TIME, whatever their hash.
    first_time_strategy: GroupStrategy | None = None

    def __post_init__(self) -> None:
        names = [group.name for group in self.groups]
        if len({FIRST_TIME, *names}) <= len(names):
            raise ValueError(f"the groups need different names, and none may be {FIRST_TIME!r}")
        if self.first_time_strategy and not names:
            raise ValueError("first_time_strategy needs groups for the other readers")

    @property
    def shares(self) -> dict[str, float]:
        """Of the readers, as expected in each group. FIRST_TIME is not dealt by chance, so it has none."""
        total = sum(group.weight for group in self.groups)
        return {group.name: group.weight / total for group in self.groups}

    def group_of(self, user_id: str) -> Group | None:
        """The same in every process and on every day."""
        point = stable_key(f"{self.name}\0{user_id}") / 2**63 * sum(group.weight for group in self.groups)
        for group in self.groups:
            point -= group.weight
            if point < 0:
                return group
        return self.groups[-1] if self.groups else None

    def group_of_list(self, user_id: str, reads: int) -> Group | None:
        """`reads` is the length of the reader's history, with the article that they are on."""
        if self.first_time_strategy and reads <= 1:
            return Group(FIRST_TIME, self.first_time_strategy)
        return self.group_of(user_id)
