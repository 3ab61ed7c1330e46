"""What a model gives the training loop."""

from abc import ABC, abstractmethod
from pathlib import Path

from torch import Tensor, nn


class Objective(nn.Module, ABC):
    """A model together with its training examples and its loss."""

    num_examples: int
    num_chances: int = 0
    """How many random numbers an example needs."""
    is_replayable: bool = False
    """Whether `forward` never waits for the GPU, so that a step can be recorded and replayed."""

    @abstractmethod
    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        """Return the mean loss of the (batch,) examples.

        Their random choices come from (batch, num_chances) `chances`, uniform in [0, 1), so that
        an example is the same whichever worker gets it.
        """

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def note(self) -> str:
        """Return anything that the user should know of how training went."""
        return ""


def pick(chances: Tensor, options: int | Tensor) -> Tensor:
    """Turn chances into whole numbers below `options`."""
    return (chances.double() * options).long()
