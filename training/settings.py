"""Sizes and schedules. The defaults suit two cores; docs/models.md has the published values."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from serving.text.settings import TextSettings

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class MarsSettings(Struct, frozen=True, forbid_unknown_fields=True):
    embedding: Count = 32
    filter_width: Count = 3
    filters: Count = 48
    dimensions: Count = 32
    vocabulary: Count = 20_000
    min_word_count: Count = 4
    negatives: Literal["live", "uniform"] = "live"
    regularisation: Share = 0.0005
    learning_rate: Rate = 0.01
    batch: Count = 512


class SequenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    width: Count = 32
    layers: Count = 1
    heads: Count = 2
    loss: Literal["contrastive", "squared_error"] = "contrastive"
    optimiser: Literal["adam", "lamb"] = "adam"
    learning_rate: Rate = 0.003
    batch: Count = 512


class RankerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    hidden: tuple[Count, Count] = (64, 32)
    examples: Annotated[int, Meta(ge=1000)] = 120_000
    learning_rate: Rate = 0.006
    batch: Count = 128
    without: tuple[str, ...] = ()  # features that it must do without, by the start of their names


class TrainingSettings(Struct, frozen=True, forbid_unknown_fields=True):
    every_hours: Annotated[float, Meta(gt=0, le=24)] = 24
    first_after_pageviews: Annotated[int, Meta(ge=100)] = 2000
    window_pageviews: Annotated[int, Meta(ge=1000)] = 1_000_000
    effort: Rate = 1.0  # scales the number of training steps
    keep_versions: Annotated[int, Meta(ge=3)] = 7
    seed: int = 0
    features: tuple[str, ...] = ()  # a publisher's own, each as `file.py:Class` or `module:Class`
    history: Count = 32
    min_depth: Share = 0.0
    min_pageviews: Count = 2
    text: TextSettings = TextSettings()
    mars: MarsSettings = MarsSettings()
    sequence: SequenceSettings = SequenceSettings()
    ranker: RankerSettings = RankerSettings()


def as_published(settings: TrainingSettings) -> TrainingSettings:
    mars = MarsSettings(embedding=300, filter_width=5, filters=64, dimensions=64, vocabulary=100_000)
    sequence = SequenceSettings(width=768, layers=12, heads=12, loss="squared_error", optimiser="lamb", batch=32)
    return replace(
        settings,
        history=200,
        text=TextSettings(tokens=500, encoder="sentence-transformers/LaBSE"),
        mars=replace(mars, negatives="uniform", regularisation=0.002, learning_rate=0.001),
        sequence=replace(sequence, learning_rate=0.001),
    )
