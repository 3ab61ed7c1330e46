"""A small recurrent model that continues a run of actions, and can copy from it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn
from torch.nn import functional

from egocast.anticipation.forecaster import Past, Samples
from egocast.anticipation.settings import CompactSettings
from egocast.core.settings import Settings
from egocast.recognition.copying import (
    SMALLEST_PROBABILITY,
    CopyHead,
    Sources,
    embed,
    sure_beliefs,
)
from egocast.recognition.dropout import Dropout
from egocast.recognition.projection import Projection
from egocast.storage.weights import load_spec, load_weights

# Each action is told which of this many before it had its verb, and which its noun.
ECHOES = 16
EMBEDDING_WIDTH = 96


class CompactSpec(Settings):
    settings: CompactSettings
    num_verbs: int
    num_nouns: int
    observed: int
    length: int
    feature_width: int | None = None
    learned_from_recognitions: bool = False


class CompactModel(nn.Module):
    def __init__(self, spec: CompactSpec) -> None:
        super().__init__()
        self.spec, self.sizes, settings = spec, [spec.num_verbs, spec.num_nouns], spec.settings
        self.classes = nn.Parameter(0.5 * torch.randn(sum(self.sizes), EMBEDDING_WIDTH))
        self.echoes = nn.Parameter(0.5 * torch.randn(2 * ECHOES, EMBEDDING_WIDTH))
        self.doubt = nn.Parameter(torch.zeros(EMBEDDING_WIDTH))
        self.projection = None
        if spec.feature_width:
            self.projection = Projection(spec.feature_width, EMBEDDING_WIDTH, dropout=0.5)
        self.dropout = Dropout(settings.dropout)
        self.gru = nn.GRU(EMBEDDING_WIDTH, settings.width, batch_first=True)
        state_width = settings.width + EMBEDDING_WIDTH
        self.ages = nn.Linear(state_width, spec.observed + spec.length)
        self.head = CopyHead(state_width, settings.width, *self.sizes)

    def read(self, beliefs: Tensor, recognized: Tensor, features: Tensor | None) -> Tensor:
        """Return the (batch, actions, width) state after each of (batch, actions, classes).

        `recognized` (batch, actions) marks those that a recogniser gave, which may have features.
        """
        places = torch.arange(beliefs.shape[1], device=beliefs.device)
        earlier = places[:, None] - 1 - torch.arange(ECHOES, device=beliefs.device)
        parts = beliefs.split(self.sizes, -1)
        echoes = [
            (part @ part.mT).take_along_dim(earlier.clamp(min=0)[None], 2) * (earlier >= 0)
            for part in parts
        ]
        evidence: Tensor = self.doubt
        if self.projection is not None and features is not None:
            evidence = evidence + self.projection(features)
        tokens = embed(parts, self.classes, self.spec.settings.noun_dropout * self.training)
        tokens = tokens + torch.cat(echoes, -1) @ self.echoes
        tokens = self.dropout(tokens + recognized[..., None] * evidence)
        return torch.cat([self.dropout(self.gru(tokens)[0]), tokens], -1)

    def forward(self, states: Tensor, beliefs: Tensor, following: Tensor) -> Tensor:
        """Return the log-probability of the (batch, actions, 2) action that follows each state."""
        places = torch.arange(states.shape[1], device=states.device)
        ages, sources = places[:, None] - places, self.head.sources(states)
        appeal = self.ages(states).take_along_dim(ages.clamp(min=0)[None], 2)
        choice = self.head.choose(states, sources, appeal.masked_fill(ages < 0, -torch.inf))
        pairs = self.head.rate(choice, sources, beliefs[..., self.sizes[0] :], following[..., 1])
        return pairs.gather(-1, following[..., :1])[..., 0]

    def sample(
        self, beliefs: Tensor, states: Tensor, chances: Tensor, temperature: float
    ) -> Tensor:
        """Continue one past of (observed, classes) with (Z, 2, futures, 1) chances.

        Returns (futures, Z, 2) actions. A step costs little because what is drawn is sure, so it
        is looked up rather than multiplied.
        """
        observed, (length, _, count, _) = len(beliefs), chances.shape
        drawn = beliefs.new_zeros(2, count, length, dtype=torch.long)
        parts = beliefs.T.split(self.sizes)
        memory = Sources(
            *(
                functional.pad(each, (0, 0, 0, length)).repeat(count, 1, 1)
                for each in self.head.sources(states)
            )
        )
        weights = list(self.gru.parameters())
        state = states[-1].expand(count, -1)
        for step in range(length):
            seen = observed + step
            sources = Sources(*(each[:, :seen] for each in memory))
            appeal = self.ages(state)[:, None, :seen].flip(-1)
            choice = self.head.choose(state[:, None], sources, appeal)
            copied = choice.copied[:, 0]
            nouns = torch.addmm(choice.fresh[:, 0], copied[:, :observed], parts[1].T)
            nouns.scatter_add_(1, drawn[1, :, :step], copied[:, observed:])
            noun = _draw(nouns, chances[step, 1], temperature)
            same_noun = torch.cat([parts[1][noun[:, 0]], drawn[1, :, :step] == noun], 1)
            shares = copied * same_noun / (nouns.gather(1, noun) + SMALLEST_PROBABILITY)
            verbs = self.head.verbs(choice, sources, noun, shares[:, None])[:, 0].softmax(-1)
            verb = _draw(verbs, chances[step, 0], temperature)
            same_verb = torch.cat([parts[0][verb[:, 0]], drawn[0, :, :step] == verb], 1)
            drawn[:, :, step] = torch.cat([verb, noun], 1).T

            echoes = functional.pad(torch.stack([same_verb, same_noun], 1), (ECHOES - seen, 0))
            token = self.classes[verb[:, 0]] + self.classes[self.sizes[0] + noun[:, 0]]
            token = token.addmm(echoes.flip(-1).flatten(1), self.echoes)
            hidden = torch.gru_cell(token, state[:, : self.gru.hidden_size], *weights)
            state = torch.cat([hidden, token], 1)
            for kept, new in zip(memory, self.head.sources(state), strict=True):
                kept[:, seen] = new
        return drawn.permute(1, 2, 0)


def _draw(probabilities: Tensor, chances: Tensor, temperature: float) -> Tensor:
    cumulative = probabilities.log().div_(temperature).softmax(-1).cumsum(-1)
    return torch.searchsorted(cumulative, (1 - chances) * cumulative[:, -1:])


class CompactSampler:
    """Takes one past at a time, on the CPU, so that its answer is the same anywhere."""

    def __init__(self, folder: Path, temperature: float, seed: int) -> None:
        spec = load_spec(TypeAdapter(CompactSpec), folder)
        self.model = load_weights(CompactModel(spec), folder, torch.device("cpu"))
        self.temperature, self.seed, self.observed = temperature, seed, spec.observed

    def __call__(self, pasts: Sequence[Past], count: int) -> list[Samples]:
        return [self._sample(past.last(self.observed), count) for past in pasts]

    @torch.inference_mode()
    def _sample(self, past: Past, count: int) -> Samples:
        model, spec = self.model, self.model.spec
        is_recognized = spec.learned_from_recognitions and past.beliefs is not None
        beliefs = sure_beliefs(torch.tensor(past.actions), model.sizes)
        if is_recognized and spec.settings.sees != "labels":
            beliefs = from_percentages(torch.tensor(past.beliefs), model.sizes)
        features = None if past.features is None else torch.tensor(past.features)[None]
        states = model.read(beliefs[None], torch.full((1, len(beliefs)), is_recognized), features)
        generator = torch.Generator().manual_seed(replace(past, captions=()).seed(self.seed))
        chances = torch.rand(spec.length, 2, count, 1, generator=generator)
        return Samples(model.sample(beliefs, states[0], chances, self.temperature).numpy())


def from_percentages(percentages: Tensor, sizes: list[int]) -> Tensor:
    """Return beliefs whose verbs, and whose nouns, sum to one."""
    parts = percentages.float().split(sizes, -1)
    return torch.cat([functional.normalize(part, p=1, dim=-1) for part in parts], -1)
