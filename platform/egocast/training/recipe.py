"""How a model is optimised."""

import math
from typing import ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from egocast.core.settings import Settings

Strategy = Literal["ddp", "zero2", "zero3"]
WARMUP_SHARE = 0.1


class Recipe(Settings):
    """The settings that every trained model has. Each model gives them its own defaults."""

    USUAL_EPOCHS: ClassVar[int] = 1
    FEWEST_STEPS: ClassVar[int] = 1

    epochs: PositiveInt | None = None
    """Passes over the data. Unset, a small dataset gets more passes than a large one."""
    max_steps: PositiveInt | None = None
    """Stop after this many batches, however many epochs that is."""
    batch_size: PositiveInt = 32
    """Examples per step, over all workers together."""
    accumulation: PositiveInt = 1
    """Take each worker's share of a batch in this many parts, to save memory."""
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    """`sgd` has Nesterov momentum 0.9."""
    learning_rate: PositiveFloat = 1e-3
    """The highest that the schedule reaches."""
    schedule: Literal["cosine", "steps"] = "cosine"
    """`cosine` warms up first; `steps` divides the rate by ten after 50% and 75% of training."""
    weight_decay: NonNegativeFloat = 0.01
    """Decoupled for `adamw`, and an L2 penalty otherwise."""
    max_gradient_norm: PositiveFloat | None = 1.0
    """Larger gradients are scaled down to this. Unset, none is."""

    def steps(self, num_examples: int) -> int:
        per_epoch = math.ceil(num_examples / self.batch_size)
        epochs = self.epochs or max(self.USUAL_EPOCHS, math.ceil(self.FEWEST_STEPS / per_epoch))
        return min(epochs * per_epoch, self.max_steps or epochs * per_epoch)

    def rate_factor(self, step: int, *, steps: int) -> float:
        """Return the share of `learning_rate` that applies at a step."""
        if self.schedule == "steps":
            return 0.1 ** sum(step >= share * steps for share in (0.5, 0.75))
        warmup = math.ceil(WARMUP_SHARE * steps)
        if step < warmup:
            return (step + 1) / warmup
        return (1 + math.cos(math.pi * (step + 1 - warmup) / (steps + 1 - warmup))) / 2


class SmallRecipe(Recipe):
    """For a model whose step takes a GPU less time than its kernels take to launch."""

    cuda_graphs: bool = False
    """On one GPU, replay each step as a CUDA graph. This has never been run."""
