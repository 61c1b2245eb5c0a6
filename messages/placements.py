"""The rules that hold for every list, and those for one place on the site."""

from collections.abc import Mapping
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from messages.parsing.values import Rejected

MAX_LIMIT = 100
MAX_PLACEMENTS = 32
Goal = Literal["clicks", "reading_time", "subscriptions"]
GOALS: tuple[Goal, ...] = get_args(Goal)
_Share = Annotated[float, Meta(ge=0, le=1)]


class ListSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    category_cap: Annotated[int, Meta(ge=0, le=100)] = 0  # items of one category; 0 is no cap
    distinct_stories: bool = True
    exploration_share: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    new_for_hours: Annotated[float, Meta(gt=0, le=8760)] = 24.0
    rotate_after: Annotated[int, Meta(ge=0, le=100)] = 5  # showings; 0 is never
    paywalled_share: _Share = 1.0  # at most, for a visitor
    subscriber_paywalled_share: _Share = 1.0
    news_value_weight: Annotated[float, Meta(ge=0, le=10)] = 1.0
    goal: Goal = "clicks"


class Placement(ListSettings, frozen=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT)] = 10
    max_age_hours: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    logs_impressions: bool = False

    def list_settings(self) -> ListSettings:
        return ListSettings(*msgspec.structs.astuple(self)[: len(ListSettings.__struct_fields__)])


def find_placement(placements: Mapping[str, Placement], name: str) -> Placement:
    if name not in placements:
        raise Rejected(f"the settings have no such placement (they have {', '.join(placements) or 'none'})", name)
    return placements[name]
