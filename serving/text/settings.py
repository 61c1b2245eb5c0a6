"""Which text the models read, and with which sentence encoder."""

from typing import Annotated, Literal

import msgspec

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class TextSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    field: Literal["lead", "title", "teaser", "body"] = "lead"  # what MARS reads; the lead is the title and the teaser
    tokens: Annotated[int, msgspec.Meta(ge=1, le=5000)] = 40
    encoder: str = DEFAULT_ENCODER
    prefix: str | None = None  # what the encoder reads before every text; without one, its own default prompt
