"""Training by epochs, with a checkpoint after each, keeping the weights that validate best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from ranking.stored import Stored
from serving.snapshots import Snapshot
from training.networks.fitting import Batch, Fitter
from training.progress import OnStep


@dataclass
class _Progress:
    best: Stored[list[np.ndarray]]
    best_figure: Stored[float] = -math.inf
    done: Stored[int] = 0
    values: Stored[list[np.ndarray]] = field(default_factory=list)


@dataclass(frozen=True)
class Epochs:
    count: int
    folder: Path  # for checkpoints and TensorBoard logs
    made_for: str  # names the data and the settings, so that no other run's checkpoint is resumed
    on_step: OnStep

    def train(
        self,
        model: Any,
        fitter: Fitter,
        draw: Callable[[np.random.Generator], Batch],
        examples: int,
        validate: Callable[[], float],
    ) -> None:
        """`model` has `settings` with a batch size and a learning rate. A higher validation figure is better."""
        variables = [*model.weights, *fitter.optimiser.variables]
        checkpoint = Snapshot(self.folder / f"{fitter.name}.npz", self.made_for)
        progress = checkpoint.load(_Progress([])) or _Progress(model.get_weights())
        for variable, value in zip(variables, progress.values, strict=False):
            variable.assign(value)
        board = tf.summary.create_file_writer(str(self.folder / "tensorboard" / fitter.name))
        steps = math.ceil(examples / model.settings.batch)
        for epoch in range(progress.done, self.count):
            random = np.random.default_rng(epoch)
            loss = fitter.fit(lambda: draw(random), steps, model.settings.learning_rate, self.on_step)  # noqa: B023
            if (figure := validate()) > progress.best_figure:
                progress.best_figure, progress.best = figure, model.get_weights()
            with board.as_default(step=epoch + 1):
                tf.summary.scalar("loss", loss)
                tf.summary.scalar("validation", figure)
            progress.done, progress.values = epoch + 1, [np.asarray(variable.numpy()) for variable in variables]
            checkpoint.save(progress)
        board.close()
        model.set_weights(progress.best)
