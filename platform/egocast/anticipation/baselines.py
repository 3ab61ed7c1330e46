"""The three baselines of PALM's Table 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.forecaster import Past, Samples
from egocast.core.actions import Taxonomy

RECENCY = 0.8


@dataclass(frozen=True)
class Repeat:
    """Repeats the `observed` actions for ever."""

    length: int
    observed: int

    def __call__(self, pasts: Sequence[Past], count: int) -> list[Samples]:
        shape = (self.length, 2)
        cycles = (np.resize(past.actions[-self.observed :], shape) for past in pasts)
        return [Samples(np.broadcast_to(cycle, (count, *shape))) for cycle in cycles]


@dataclass(frozen=True)
class Retrieve:
    """Gives what followed the most similar pasts in training."""

    pool: ExemplarPool
    embed: Embed

    @property
    def observed(self) -> int:
        return self.pool.windows.observed

    def __call__(self, pasts: Sequence[Past], count: int) -> list[Samples]:
        windows = self.pool.windows
        pasts = [past.last(windows.observed) for past in pasts]
        nearest = self.pool.nearest(
            self.embed(pasts), [past.training_video for past in pasts], count
        )
        # Where its own video is the only one, a past is all that is known.
        repeat = Repeat(windows.length, windows.observed)
        return [
            Samples(windows.futures(np.resize(found, count)))
            if len(found)
            else repeat([past], count)[0]
            for past, found in zip(pasts, nearest, strict=True)
        ]


def bags_of_labels(taxonomy: Taxonomy, pasts: Sequence[Past]) -> Tensor:
    """Embed each past as how often it has each verb and each noun, recent ones counting most."""
    verbs = len(taxonomy.verbs)
    cells = [
        (row, column, age)
        for row, past in enumerate(pasts)
        for age, (verb, noun) in enumerate(reversed(past.actions))
        for column in (verb, verbs + noun)
    ]
    rows, columns, ages = torch.tensor(cells).T
    counts = torch.zeros(len(pasts), verbs + len(taxonomy.nouns))
    return functional.normalize(
        counts.index_put_((rows, columns), RECENCY**ages, accumulate=True).sqrt()
    )
