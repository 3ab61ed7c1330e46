"""The three baselines of PALM's Table 1."""

import itertools
from dataclasses import dataclass

from egocast.anticipation.exemplars import Embed, ExemplarPool, embed_pasts
from egocast.anticipation.forecaster import Forecast, Past
from egocast.anticipation.wording import Wording
from egocast.core.windows import ForecastSettings


@dataclass(frozen=True)
class Repeat:
    """Repeats the `last` observed actions for ever."""

    protocol: ForecastSettings
    last: int

    def __call__(self, past: Past) -> Forecast:
        cycle = itertools.cycle(past.actions[-self.last :])
        return Forecast(
            (tuple(itertools.islice(cycle, self.protocol.length)),) * self.protocol.futures
        )


@dataclass(frozen=True)
class Retrieve:
    """Gives what followed the K most similar pasts in training."""

    protocol: ForecastSettings
    wording: Wording
    pool: ExemplarPool
    embed: Embed

    def __call__(self, past: Past) -> Forecast:
        nearest = self.pool.choose(
            embed_pasts(self.embed, self.wording, [past.actions])[0],
            prompts=self.protocol.futures,
            count=1,
            relevance=1,
            excluded_video=past.training_video,
        )
        if not nearest[0]:  # Its own video is the only one, so its past is all that is known.
            return Repeat(self.protocol, self.protocol.observed)(past)
        return Forecast(tuple(exemplar.future for (exemplar,) in nearest))
