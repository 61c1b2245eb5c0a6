"""The rules that hold for every list."""

from typing import Annotated

import msgspec


class ListSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    category_cap: Annotated[int, msgspec.Meta(ge=0, le=100)] = 0  # items of one category; 0 is no cap
    distinct_stories: bool = True
    exploration_share: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.0
    new_for_hours: Annotated[float, msgspec.Meta(gt=0, le=8760)] = 24.0
