"""What a training run tells its caller."""

from collections.abc import Callable

OnStep = Callable[[str, int, int, float], None]  # the model's name, steps done, steps in all, the loss
