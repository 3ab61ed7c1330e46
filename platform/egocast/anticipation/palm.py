"""PALM's forecaster (Kim et al., 2024, section 3.4)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from egocast.anticipation.completion import Completer, Request
from egocast.anticipation.exemplars import Embed, ExemplarPool
from egocast.anticipation.forecaster import Past, Samples
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.settings import ExemplarSettings


@dataclass(frozen=True)
class PALM:
    """Asks a language model with K prompts, each of which has other exemplars."""

    prompter: Prompter
    pool: ExemplarPool
    embed: Embed
    exemplars: ExemplarSettings
    complete: Completer
    prompts: int
    """K. When more futures are asked for, each prompt is answered several times."""
    seed: int
    batch_size: int = 1
    """How many pasts are completed together. Rounding depends on the batch, so one is exact."""

    @property
    def observed(self) -> int:
        return self.pool.windows.observed

    def __call__(self, pasts: Sequence[Past], count: int) -> list[Samples]:
        pasts = [past.last(self.observed) for past in pasts]
        requests = [request for past in pasts for request in self.requests(past, count)]
        size = self.batch_size * count
        batches = (requests[at : at + size] for at in range(0, len(requests), size))
        completions = chain.from_iterable(map(self.complete, batches))
        parse, samples = AnswerParser(self.prompter.wording), []
        for past in pasts:
            own = [next(completions) for _ in range(count)]
            parsed = [
                parse(each.text, last_observed=past.actions[-1], length=self.prompter.length)
                for each in own
            ]
            futures, repaired = zip(*parsed, strict=True)
            shortened = sum(each.shortened for each in own[: self.prompts])
            samples.append(Samples(np.array(futures), sum(repaired), shortened))
        return samples

    def requests(self, past: Past, count: int) -> list[Request]:
        settings, seed, video = self.exemplars, past.seed(self.seed), past.training_video
        if settings.strategy == "random" or not settings.count:
            chosen = self.pool.draw(
                np.random.default_rng(seed), video, prompts=self.prompts, count=settings.count
            )
        else:
            relevance = settings.relevance if settings.strategy == "mmr" else 1
            (chosen,) = self.pool.choose(
                self.embed([past]),
                [video],
                prompts=self.prompts,
                count=settings.count,
                relevance=relevance,
            )
        prompts = [
            self.prompter.prompts([self.pool.windows[index] for index in indices], past)
            for indices in chosen
        ]
        return [Request(prompts[number % self.prompts], seed + number) for number in range(count)]
