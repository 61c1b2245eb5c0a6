"""A ranker that is trained once, afresh, as the trainer would if one run had no limit."""

import numpy as np

from ranking.registry import BUILT_IN
from training.data.examples import input_steps
from training.networks.combined import Networks
from training.ranker_plan import plan_ranker
from training.settings import RankerSettings, TrainingSettings


def ranks_after(learning: np.ndarray, test: np.ndarray, passes: float, without: tuple[str, ...] = ()) -> np.ndarray:
    """Of the answers in the `test` examples."""
    settings = TrainingSettings(ranker=RankerSettings(without=without))
    networks, random, batch = Networks(settings, 0), np.random.default_rng(0), settings.ranker.batch

    def inputs(records: np.ndarray) -> np.ndarray:
        return np.asarray(records["inputs"].transpose(0, 2, 1) / input_steps(networks.inputs))

    def draw() -> list[np.ndarray]:
        picked = random.integers(len(learning), size=batch)
        return [learning[name][picked] for name in ("inputs", "context", "candidates", "label")]

    sample = learning[:: max(len(learning) // 2000, 1)]
    networks.ranker.standardise(inputs(sample)[sample["candidates"] > 0][:, : len(BUILT_IN)], sample["context"])
    plan, steps = plan_ranker(settings, len(learning), len(learning), has_weights=False), passes * len(learning) / batch
    networks.fit_ranker(draw, plan._replace(steps=int(steps)), lambda *_: None)
    parts = np.array_split(test, len(test) // 1000 + 1)
    scores = np.concatenate([networks.ranker(inputs(p), p["context"], p["candidates"] > 0) for p in parts])
    return np.asarray((scores >= scores[np.arange(len(test)), test["label"], None]).sum(axis=1))
