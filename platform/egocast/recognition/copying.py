"""Guessing an action as a noun, perhaps copied from another action, and then a verb for that noun.

The models that do so read beliefs: the probabilities of an action's verbs and then of its nouns.
A true label is a belief that is sure.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

KEY_WIDTH = 32
# Keeps the logarithm of a ruled-out noun finite.
SMALLEST_PROBABILITY = 1e-12


def sure_beliefs(labels: Tensor, sizes: list[int]) -> Tensor:
    """Turn (..., heads) labels into (..., classes) beliefs. The mask is no belief at all."""
    columns = zip(labels.split(1, -1), sizes, strict=True)
    parts = [own == torch.arange(size, device=labels.device) for own, size in columns]
    return torch.cat(parts, -1).float()


def embed(beliefs: Sequence[Tensor], vectors: Tensor, noun_dropout: float) -> Tensor:
    """Return the expected verb's vector plus, unless it is dropped, the expected noun's."""
    sizes = [part.shape[-1] for part in beliefs]
    verbs, nouns = (own @ table for own, table in zip(beliefs, vectors.split(sizes), strict=True))
    if noun_dropout:
        nouns = nouns * (torch.rand_like(nouns[..., :1]) >= noun_dropout)
    return torch.add(verbs, nouns)


class Sources(NamedTuple):
    """The actions that may be copied from."""

    keys: Tensor
    """(batch, sources, KEY_WIDTH)."""
    values: Tensor
    """(batch, sources, hidden)."""


class Choice(NamedTuple):
    """Where each guess takes its noun from. `fresh` and `copied` together sum to one."""

    fresh: Tensor
    """(batch, guesses, nouns)."""
    copied: Tensor
    """(batch, guesses, sources)."""
    context: Tensor
    """(batch, guesses, hidden): what the verb needs to know."""

    def nouns(self, source_nouns: Tensor) -> Tensor:
        """Return (batch, guesses, nouns) probabilities, given (batch, sources, nouns) ones."""
        return self.fresh + self.copied @ source_nouns + SMALLEST_PROBABILITY


class CopyHead(nn.Module):
    def __init__(self, width: int, hidden: int, num_verbs: int, num_nouns: int) -> None:
        super().__init__()
        self.widths = [num_nouns, KEY_WIDTH, hidden]
        self.ask = nn.Linear(width, sum(self.widths))
        self.offer = nn.Linear(width, KEY_WIDTH + hidden)
        self.noun_vectors = nn.Parameter(0.3 * torch.randn(num_nouns, hidden))
        self.verb_classifier = nn.Linear(hidden, num_verbs)

    @torch.no_grad()
    def start_from(self, labels: Tensor) -> Tensor:
        """Guess each class as often as (actions, 2) labels have it. Returns those log-priors."""
        biases = (self.verb_classifier.bias, self.ask.bias[: self.widths[0]])
        for bias, own in zip(biases, labels.T, strict=True):
            bias.copy_((own.bincount(minlength=len(bias)) + 1).log().log_softmax(0))
        return torch.cat(biases)

    def sources(self, states: Tensor) -> Sources:
        return Sources(*self.offer(states).split(self.widths[1:], -1))

    def choose(self, states: Tensor, sources: Sources, appeal: Tensor) -> Choice:
        """`appeal` is added to each source's logit, and is -inf for those that are hidden."""
        fresh, query, context = self.ask(states).split(self.widths, -1)
        copied = query @ sources.keys.mT / math.sqrt(KEY_WIDTH) + appeal
        fresh, copied = torch.cat([fresh, copied], -1).softmax(-1).tensor_split(self.widths[:1], -1)
        return Choice(fresh, copied, context)

    def verbs(self, choice: Choice, sources: Sources, nouns: Tensor, shares: Tensor) -> Tensor:
        """Return the (batch, n, verbs) logits for (batch, n) nouns.

        `shares` (batch, n, sources) says how much of each noun's probability each source gave.
        """
        hidden = choice.context + functional.embedding(nouns, self.noun_vectors)
        logits: Tensor = self.verb_classifier(functional.gelu(hidden + shares @ sources.values))
        return logits

    def rate(self, choice: Choice, sources: Sources, source_nouns: Tensor, nouns: Tensor) -> Tensor:
        """Return (batch, n, verbs): the log-probability of each of (batch, n) nouns with each verb.

        There is a guess for each noun, or one for them all.
        """
        chances = choice.nouns(source_nouns).take_along_dim(nouns[..., None], -1)
        shares = choice.copied * source_nouns.mT.take_along_dim(nouns[..., None], 1) / chances
        return chances.log() + self.verbs(choice, sources, nouns, shares).log_softmax(-1)
