"""PALM's forecaster (Kim et al., 2024, section 3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egocast.anticipation.completion import Completer, Request
from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.forecaster import Forecast, Past
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.settings import ExemplarSettings


@dataclass(frozen=True)
class PALM:
    """Asks a language model K times, each time with other exemplars."""

    prompter: Prompter
    pool: ExemplarPool
    embed: Embed
    exemplars: ExemplarSettings
    complete: Completer
    futures: int
    seed: int

    def __call__(self, pasts: Sequence[Past]) -> list[Forecast]:
        completions = iter(
            self.complete([request for past in pasts for request in self.requests(past)])
        )
        parse, forecasts = AnswerParser(self.prompter.wording), []
        for past in pasts:
            own = [next(completions) for _ in range(self.futures)]
            parsed = [
                parse(each.text, last_observed=past.actions[-1], length=self.prompter.length)
                for each in own
            ]
            futures, repaired = zip(*parsed, strict=True)
            forecasts.append(Forecast(futures, sum(repaired), sum(each.shortened for each in own)))
        return forecasts

    def requests(self, past: Past) -> list[Request]:
        """Return a past's K prompts."""
        settings, seed, video = self.exemplars, past.seed(self.seed), past.training_video
        if settings.strategy == "random" or not settings.count:
            chosen = self.pool.draw(
                np.random.default_rng(seed), video, prompts=self.futures, count=settings.count
            )
        else:
            relevance = settings.relevance if settings.strategy == "mmr" else 1
            (chosen,) = self.pool.choose(
                self.embed([past]),
                [video],
                prompts=self.futures,
                count=settings.count,
                relevance=relevance,
            )
        return [
            Request(
                self.prompter.prompts([self.pool.windows[index] for index in indices], past),
                seed + number,
            )
            for number, indices in enumerate(chosen)
        ]
