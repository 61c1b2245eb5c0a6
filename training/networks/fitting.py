"""Gradient steps, spread over every GPU that there is."""

import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from training.progress import OnStep

DEVICE_TYPE = "GPU"
_MOST_THREADS = 4

Batch = Sequence[np.ndarray]
Job = Callable[[OnStep], dict[str, float]]  # fits some networks, and returns their losses by name


def use_threads(spare: int = 0, jobs: int = 2) -> None:
    """Small steps gain little from sharing out each one. After TensorFlow's first operation it has no effect."""
    cores = max((os.cpu_count() or 1) - spare, 1)
    with suppress(RuntimeError):
        tf.config.threading.set_inter_op_parallelism_threads(min(jobs, cores))
        tf.config.threading.set_intra_op_parallelism_threads(min(max(cores // jobs, 1), _MOST_THREADS))


def side_by_side(first: Job, second: Job, on_step: OnStep) -> dict[str, float]:
    """In turn if there is one core for them, or several GPUs, whose exchanges must keep one order."""
    if tf.config.threading.get_inter_op_parallelism_threads() == 1 or distribution().num_replicas_in_sync > 1:
        return first(on_step) | second(on_step)
    abandoned = Event()

    def unless_abandoned(name: str, done: int, steps: int, loss: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        on_step(name, done, steps, loss)

    with ThreadPoolExecutor(1) as thread:
        try:
            beside = thread.submit(second, unless_abandoned)
            return first(on_step) | beside.result()
        finally:
            abandoned.set()


def distribution() -> Any:
    """Models and fitters are made inside this strategy's scope."""
    gpus = tf.config.list_logical_devices(DEVICE_TYPE)
    return tf.distribute.MirroredStrategy(gpus) if len(gpus) > 1 else tf.distribute.get_strategy()


class Fitter:
    def __init__(self, name: str, weights: list[Any], loss: Callable[..., Any], optimiser: Any) -> None:
        self.name = name
        self.optimiser = optimiser
        self._weights = weights
        self._loss = loss
        self._strategy = tf.distribute.get_strategy()
        self._step: Any = None
        optimiser.build(weights)

    def fit(
        self, draw: Callable[[], Batch], steps: int, learning_rate: float, on_step: OnStep, weight_decay: float = 0
    ) -> float:
        """The rate falls to nothing along a cosine. Each device draws its own batch. Returns the late steps' loss."""
        replicas, losses = self._strategy.num_replicas_in_sync, []
        steps = math.ceil(steps / replicas)
        for step in range(steps):
            batches = [draw() for _ in range(replicas)]
            if self._step is None:
                self._step = self._compile(batches[0])
            rate = learning_rate * min((step + 1) / 8, (1 + math.cos(math.pi * step / steps)) / 2)
            kept = np.float32(1 - rate * weight_decay) if weight_decay else None
            losses.append(float(self._step(np.float32(rate), kept, *(array for batch in batches for array in batch))))
            on_step(self.name, step + 1, steps, losses[-1])
        return float(np.mean(losses[len(losses) // 2 :]))

    def forget_momentum(self) -> None:
        for variable in self.optimiser.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))

    def _compile(self, example: Batch) -> Any:
        strategy, replicas, size = self._strategy, self._strategy.num_replicas_in_sync, len(example)

        def on_device(batch: Sequence[Any]) -> Any:
            with tf.GradientTape() as tape:
                loss = self._loss(*batch) / replicas
            gradients = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, self._weights)]
            self.optimiser.apply(gradients, self._weights)
            return loss

        def step(rate: Any, kept: Any, *arrays: Any) -> Any:
            for weight in () if kept is None else self._weights:
                weight.assign(weight * kept)
            self.optimiser.learning_rate.assign(rate)
            batches = strategy.experimental_distribute_values_from_function(
                lambda context: arrays[context.replica_id_in_sync_group * size :][:size]
            )
            return strategy.reduce("SUM", strategy.run(on_device, (batches,)), axis=None)

        return tf.function(step, reduce_retracing=True, autograph=False)


def optimiser(name: str = "adam", weight_decay: float | None = None) -> Any:
    kind = keras.optimizers.Lamb if name == "lamb" else keras.optimizers.Adam
    return kind(weight_decay=weight_decay)
