"""What every forecaster takes and gives."""

from dataclasses import dataclass
from typing import Protocol

from egocast.core.actions import Action, Future


@dataclass(frozen=True)
class Past:
    actions: tuple[Action, ...]
    training_video: int | None = None
    """Which training video it is from, if any. That video gives it no exemplars."""


@dataclass(frozen=True)
class Forecast:
    futures: tuple[Future, ...]
    repaired: int = 0
    """How many of the futures had to be repaired to be read."""


class Forecaster(Protocol):
    def __call__(self, past: Past, /) -> Forecast:
        """Return K futures of Z actions, which depend on nothing but the past and the seed."""
        ...
