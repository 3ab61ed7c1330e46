"""Training windows that a forecast can draw on, and the choice among them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Future
from egocast.core.windows import ForecastSettings

Embed = Callable[[Sequence[str]], Tensor]


class Exemplar(NamedTuple):
    past: tuple[Action, ...]
    future: Future


def training_windows(actions: Sequence[Action], protocol: ForecastSettings) -> list[Exemplar]:
    return [
        Exemplar(tuple(actions[protocol.past(cut)]), tuple(actions[protocol.future(cut)]))
        for cut in protocol.cuts(len(actions))
    ]


def embed_pasts(embed: Embed, wording: Wording, pasts: Sequence[Sequence[Action]]) -> Tensor:
    return embed([wording.sentence(past) for past in pasts])


@dataclass(frozen=True)
class ExemplarPool:
    pasts: Tensor
    """(windows, P, 2) verb and noun ids."""
    futures: Tensor
    """(windows, Z, 2)."""
    videos: Tensor
    """(windows,): which training video each is from."""
    embeddings: Tensor
    """(windows, width): the pasts, as vectors of length one."""

    def __len__(self) -> int:
        return len(self.videos)

    def __getitem__(self, index: int) -> Exemplar:
        past, future = (
            tuple(Action(*pair) for pair in side[index].tolist())
            for side in (self.pasts, self.futures)
        )
        return Exemplar(past, future)

    def choose(
        self,
        query: Tensor,
        *,
        prompts: int,
        count: int,
        relevance: float,
        excluded_video: int | None,
    ) -> list[list[Exemplar]]:
        """Choose each prompt's exemplars by maximal marginal relevance (equation 2), best first.

        No two prompts share an exemplar until the pool runs out.
        """
        allowed = self.videos != (-1 if excluded_video is None else excluded_video)
        count = min(count, int(allowed.sum()))
        similarity = self.embeddings @ query
        unused, chosen = allowed.clone(), []
        for _ in range(prompts):
            if unused.sum() < count:
                unused = allowed.clone()
            picks: list[int] = []
            merit = similarity
            for _ in range(count):
                if picks:
                    redundancy = (self.embeddings @ self.embeddings[picks].T).amax(1)
                    merit = relevance * similarity - (1 - relevance) * redundancy
                picks.append(int(merit.masked_fill(~unused, -torch.inf).argmax()))
                unused[picks[-1]] = False
            chosen.append([self[index] for index in picks])
        return chosen

    def save(self, folder: Path) -> None:
        save_file(vars(self), folder / "exemplars.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "ExemplarPool":
        return cls(**load_file(folder / "exemplars.safetensors"))
