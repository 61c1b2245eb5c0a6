"""Training by epochs, with a checkpoint after each, keeping the weights that validate best."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from serving.snapshots import Snapshot
from training.networks.fitting import Batch, Fitter, OnStep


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
        checkpoint = Snapshot(self.folder / f"{fitter.name}.pickle", self.made_for)
        done, values, best_figure, best = checkpoint.load() or (0, [], -math.inf, model.get_weights())
        for variable, value in zip(variables, values, strict=False):
            variable.assign(value)
        board = tf.summary.create_file_writer(str(self.folder / "tensorboard" / fitter.name))
        steps = math.ceil(examples / model.settings.batch)
        for epoch in range(done, self.count):
            random = np.random.default_rng(epoch)
            loss = fitter.fit(lambda: draw(random), steps, model.settings.learning_rate, self.on_step)  # noqa: B023
            if (figure := validate()) > best_figure:
                best_figure, best = figure, model.get_weights()
            with board.as_default(step=epoch + 1):
                tf.summary.scalar("loss", loss)
                tf.summary.scalar("validation", figure)
            checkpoint.save((epoch + 1, [variable.numpy() for variable in variables], best_figure, best))
        board.close()
        model.set_weights(best)
