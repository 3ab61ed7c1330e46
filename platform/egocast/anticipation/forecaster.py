"""What every forecaster takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from egocast.core.actions import Action, Future
from egocast.storage.identity import identify


@dataclass(frozen=True)
class Past:
    actions: tuple[Action, ...]
    captions: tuple[str, ...] = ()
    training_video: int | None = None
    """Which training video it is from, if any. That video gives it no exemplars."""

    def seed(self, job_seed: int) -> int:
        """Seed a forecast by its own past, so that it is the same in any batch or order."""
        return int(identify(job_seed, self.actions, self.captions)[:15], 16)


@dataclass(frozen=True)
class Forecast:
    futures: tuple[Future, ...]
    repaired: int = 0
    """How many of the futures had to be repaired to be read."""
    shortened: int = 0
    """How many of the prompts had to lose exemplars to fit."""


class Forecaster(Protocol):
    def __call__(self, pasts: Sequence[Past], /) -> list[Forecast]:
        """Return K futures of Z actions for each past, which depend on no other."""
        ...
