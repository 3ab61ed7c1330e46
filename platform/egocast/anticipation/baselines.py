"""The three baselines of PALM's Table 1."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.forecaster import Forecast, Past
from egocast.core.actions import Taxonomy
from egocast.core.windows import ForecastSettings

RECENCY = 0.8


@dataclass(frozen=True)
class Repeat:
    """Repeats the `last` observed actions for ever."""

    protocol: ForecastSettings
    last: int

    def __call__(self, pasts: Sequence[Past]) -> list[Forecast]:
        cycles = (itertools.cycle(past.actions[-self.last :]) for past in pasts)
        return [
            Forecast(
                (tuple(itertools.islice(cycle, self.protocol.length)),) * self.protocol.futures
            )
            for cycle in cycles
        ]


@dataclass(frozen=True)
class Retrieve:
    """Gives what followed the K most similar pasts in training."""

    protocol: ForecastSettings
    pool: ExemplarPool
    embed: Embed

    def __call__(self, pasts: Sequence[Past]) -> list[Forecast]:
        videos = [past.training_video for past in pasts]
        nearest = self.pool.choose(
            self.embed(pasts), videos, prompts=self.protocol.futures, count=1, relevance=1
        )
        # Where its own video is the only one, a past is all that is known.
        repeated = Repeat(self.protocol, self.protocol.observed)(pasts)
        return [
            Forecast(tuple(self.pool.windows[index].future for (index,) in found))
            if found[0]
            else otherwise
            for found, otherwise in zip(nearest, repeated, strict=True)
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
