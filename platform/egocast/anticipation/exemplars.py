"""Training windows that a forecast can draw on, and the choice among them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.anticipation.forecaster import Futures, Past
from egocast.core.actions import Action, Future, Labels
from egocast.core.windows import evenly_spaced

Embed = Callable[[Sequence[Past]], Tensor]
"""Turns pasts into (pasts, width) vectors of length one."""

# MMR chooses among this many of the most similar windows, or more if the prompts need them.
FEWEST_CANDIDATES = 256
TIES_ALLOWED = 32
SIMILARITIES_AT_ONCE = 2**25


class Exemplar(NamedTuple):
    past: Past
    future: Future


@dataclass(frozen=True)
class TrainingWindows:
    actions: Tensor
    """(segments, 2): the verb and noun ids of all training videos, end to end."""
    captions: Sequence[str]
    """A caption for each of those segments, or none at all."""
    starts: Tensor
    """(windows,): the first segment of each."""
    videos: Tensor
    """(windows,): which training video each is from."""
    observed: int
    length: int

    @classmethod
    def cut(
        cls,
        actions: Labels,
        captions: Sequence[Sequence[str]],
        *,
        observed: int,
        length: int,
        most: int | None = None,
    ) -> "TrainingWindows":
        sizes = torch.tensor([len(video) for video in actions])
        videos = torch.repeat_interleave(sizes)
        starts = (
            torch.arange(len(videos)) + observed + length <= sizes.cumsum(0)[videos]
        ).nonzero()[:, 0]
        starts = starts[evenly_spaced(len(starts), most)]
        joined = torch.tensor([action for video in actions for action in video])
        return cls(
            joined,
            [caption for video in captions for caption in video],
            starts,
            videos[starts],
            observed,
            length,
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Exemplar:
        start, video = int(self.starts[index]), int(self.videos[index])
        cut = start + self.observed
        actions = tuple(Action(*pair) for pair in self.actions[start : cut + self.length].tolist())
        return Exemplar(
            Past(actions[: self.observed], tuple(self.captions[start:cut]), video),
            actions[self.observed :],
        )

    def futures(self, indices: NDArray[np.int64]) -> Futures:
        cuts = self.starts.numpy()[indices] + self.observed
        return np.asarray(self.actions.numpy()[cuts[:, None] + np.arange(self.length)])

    def pasts(self) -> list[Past]:
        actions = [Action(*pair) for pair in self.actions.tolist()]
        rows = (slice(start, start + self.observed) for start in self.starts.tolist())
        return [
            Past(tuple(actions[own]), tuple(self.captions[own]), video)
            for own, video in zip(rows, self.videos.tolist(), strict=True)
        ]


@dataclass(frozen=True)
class ExemplarPool:
    windows: TrainingWindows
    embeddings: Tensor
    """(windows, width): their pasts, as vectors of length one."""

    def choose(
        self,
        queries: Tensor,
        excluded_videos: Sequence[int | None],
        *,
        prompts: int,
        count: int,
        relevance: float,
    ) -> list[list[list[int]]]:
        """Return each query's prompts' windows, best first, by maximal marginal relevance.

        No two prompts of a query share a window until the pool runs out.
        """
        wanted, chosen = max(FEWEST_CANDIDATES, 4 * prompts * count), []
        for query, candidates, vectors in self._candidates(queries, excluded_videos, wanted):
            picks = _marginal_relevance(vectors, query, prompts, count, relevance)
            chosen.append(candidates[picks].tolist())
        return chosen

    def nearest(
        self, queries: Tensor, excluded_videos: Sequence[int | None], count: int
    ) -> list[NDArray[np.int64]]:
        """Return each query's most similar windows, best first."""
        found = self._candidates(queries, excluded_videos, count + TIES_ALLOWED)
        return [
            candidates[np.argsort(-(vectors @ query).round(9), kind="stable")[:count]]
            for query, candidates, vectors in found
        ]

    def _candidates(
        self, queries: Tensor, excluded_videos: Sequence[int | None], count: int
    ) -> Iterator[tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]]:
        """Yield each query, its most similar windows in their own order, and their vectors.

        Double precision keeps a choice among them the same whichever queries share a batch.
        """
        excluded = torch.tensor([-1 if video is None else video for video in excluded_videos])
        chunk = max(1, SIMILARITIES_AT_ONCE // len(self.windows))
        for batch, videos in zip(queries.split(chunk), excluded.split(chunk), strict=True):
            similarity = batch @ self.embeddings.T
            if videos.max() >= 0:
                similarity.masked_fill_(self.windows.videos == videos[:, None], -torch.inf)
            best = similarity.topk(min(count, len(self.windows)), sorted=False)
            for query, values, nearest in zip(
                batch.double().numpy(), *map(Tensor.numpy, best), strict=True
            ):
                candidates = np.sort(nearest[values > -np.inf])
                yield query, candidates, self.embeddings.numpy()[candidates].astype(np.float64)

    def draw(
        self, rng: np.random.Generator, excluded_video: int | None, *, prompts: int, count: int
    ) -> list[list[int]]:
        """Return each prompt's windows, at random."""
        allowed = np.flatnonzero(self.windows.videos.numpy() != excluded_video)
        drawn = rng.choice(allowed, min(prompts * count, len(allowed)), replace=False)
        chosen: list[list[int]] = np.resize(drawn, (prompts, min(count, len(allowed)))).tolist()
        return chosen

    def save(self, folder: Path) -> None:
        fields = vars(self.windows) | {"embeddings": self.embeddings}
        tensors = {name: value for name, value in fields.items() if isinstance(value, Tensor)}
        save_file(tensors, folder / "exemplars.safetensors")
        (folder / "exemplars.json").write_text(
            json.dumps({name: fields[name] for name in fields.keys() - tensors})
        )

    @classmethod
    def load(cls, folder: Path) -> "ExemplarPool":
        fields = json.loads((folder / "exemplars.json").read_text()) | load_file(
            folder / "exemplars.safetensors"
        )
        embeddings = fields.pop("embeddings")
        return cls(TrainingWindows(**fields), embeddings)


def _marginal_relevance(
    vectors: NDArray[np.float64],
    query: NDArray[np.float64],
    prompts: int,
    count: int,
    relevance: float,
) -> NDArray[np.int64]:
    """PALM's equation 2. Returns (prompts, count) rows of `vectors`."""
    picks = np.zeros((prompts, min(count, len(vectors))), np.int64)
    similarity, used = (vectors @ query).round(9), np.zeros(len(vectors), bool)
    for row in picks:
        if (~used).sum() < len(row):
            used[:] = False
        merit, redundancy = similarity, np.full(len(vectors), -1.0)
        for place in range(len(row)):
            if place:
                redundancy = np.maximum(redundancy, (vectors @ vectors[row[place - 1]]).round(9))
                merit = relevance * similarity - (1 - relevance) * redundancy
            row[place] = np.where(used, -np.inf, merit).argmax()
            used[row[place]] = True
    return picks
