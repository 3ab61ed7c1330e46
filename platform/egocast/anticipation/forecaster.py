"""What every forecaster takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Action, Future
from egocast.perception.features import Features
from egocast.recognition.recognitions import Recognitions
from egocast.storage.identity import identify

Futures = NDArray[np.int64]
"""(futures, Z, 2) verb and noun ids."""


@dataclass(frozen=True)
class Past:
    actions: tuple[Action, ...]
    captions: tuple[str, ...] = ()
    training_video: int | None = None
    """Which training video it is from, if any. That video gives it no exemplars."""
    beliefs: NDArray[np.uint8] | None = field(default=None, compare=False)
    """(actions, verbs + nouns) percentages, if the actions were recognised."""
    features: NDArray[np.float32] | None = field(default=None, compare=False)
    """(actions, width), for a forecaster that takes them."""

    @classmethod
    def recognized(cls, recognitions: Recognitions, features: Features) -> "Past":
        """The last segments of `features` are those that were recognised."""
        actions, video = tuple(recognitions.actions), features.get("video")
        means = None if video is None else video.clips[-len(actions) :].mean(1).numpy()
        return cls(actions, beliefs=recognitions.beliefs.numpy(), features=means)

    def seed(self, job_seed: int) -> int:
        """Seed a forecast by its own past, so that it is the same in any batch or order."""
        return int(identify(job_seed, self.actions, self.captions)[:15], 16)

    def last(self, count: int) -> "Past":
        rows = {
            name: getattr(self, name) for name in ("actions", "captions", "beliefs", "features")
        }
        return replace(
            self, **{name: own[-count:] for name, own in rows.items() if own is not None}
        )


@dataclass(frozen=True)
class Samples:
    """What a forecaster thinks may follow one past."""

    futures: Futures
    repaired: int = 0
    """How many of the futures had to be repaired to be read."""
    shortened: int = 0
    """How many of the prompts had to lose exemplars to fit."""


class Sampler(Protocol):
    @property
    def observed(self) -> int:
        """How many of a past's last actions it sees."""
        ...

    def __call__(self, pasts: Sequence[Past], count: int, /) -> list[Samples]:
        """Return `count` futures of Z actions for each past, which depend on no other."""
        ...


@dataclass(frozen=True)
class Forecast:
    futures: Futures
    repaired: float = 0
    """The share of the samples that had to be repaired to be read."""
    shortened: int = 0

    @property
    def actions(self) -> tuple[Future, ...]:
        return tuple(tuple(Action(*pair) for pair in future) for future in self.futures.tolist())
