"""Starting a network from the weights of one that had other classes."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from egocast.core.windows import Indices
from egocast.training.objective import Objective


class Classes(NamedTuple):
    """The verbs, the nouns or the whole actions of a network, before and now."""

    before: Sequence[Hashable]
    now: Sequence[Hashable]
    grown: Mapping[str, Tensor]
    """The weights of the same network with one more of them, which shows where it keeps them."""


class FineTuning(Objective):
    """Learns changes to the weights, of which an inherited weight takes only the share `rate`.

    Under Adam that is a learning rate for each weight: a new class is learnt at the full rate,
    while a few videos cannot wipe out what many have taught. Decay pulls towards the start.
    """

    def __init__(
        self, inner: Objective, inherited: Mapping[str, Tensor], rate: float, remark: str
    ) -> None:
        """`inherited` marks which numbers of each of the inner objective's parameters are."""
        super().__init__()
        self.inner, self.remark, self.is_replayable = inner, remark, inner.is_replayable
        self.num_examples, self.num_chances = inner.num_examples, inner.num_chances
        starts = {name: each for name, each in inner.named_parameters() if each.requires_grad}
        self.names = list(starts)
        self.changes = nn.ParameterList(map(torch.zeros_like, starts.values()))
        for number, name in enumerate(starts):
            share = torch.where(inherited.get(name, torch.tensor(False)), rate, 1.0)
            self.register_buffer(f"share_{number}", share)
        inner.requires_grad_(False)

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        loss: Tensor = torch.func.functional_call(self.inner, self._weights(), (indices, chances))
        return loss

    def save(self, folder: Path) -> None:
        self.inner.load_state_dict(self._weights(), strict=False)
        self.inner.save(folder)

    def note(self) -> str:
        return self.remark or self.inner.note()

    def _weights(self) -> dict[str, Tensor]:
        return {
            name: self.inner.get_parameter(name).addcmul(change, self.get_buffer(f"share_{number}"))
            for number, (name, change) in enumerate(zip(self.names, self.changes, strict=True))
        }


@torch.no_grad()
def inherit(
    network: nn.Module, saved: Mapping[str, Tensor], kinds: Sequence[Classes]
) -> dict[str, Tensor]:
    """Copy the saved weights in, each class's to its new place, and mark which numbers they gave.

    Along an axis that holds classes, the kinds are taken to come in order, and anything else last.
    """
    state, inherited = network.state_dict(), {}
    for name, weights in state.items():
        if (old := saved.get(name)) is None or old.ndim != weights.ndim:
            continue
        axes = [
            _places(size, old.shape[axis], [(each, each.grown[name].shape[axis]) for each in kinds])
            for axis, size in enumerate(weights.shape)
        ]
        if len(fitting := [axis for axis in axes if axis is not None]) == weights.ndim:
            now, before = (np.ix_(*(axis[side] for axis in fitting)) for side in (0, 1))
            inherited[name] = torch.zeros_like(weights, dtype=torch.bool)
            weights[now], inherited[name][now] = old[before].to(weights), True
    network.load_state_dict(state)
    return inherited


def _places(size: int, old_size: int, growth: Sequence[tuple[Classes, int]]) -> Indices | None:
    """Return (2, shared): the new and the old places, along one axis, of what is in both."""
    pairs, now, before = [], 0, 0
    for kind, grown_size in growth:
        if grown_size == size + 1:
            old = {name: at for at, name in enumerate(kind.before, before)}
            pairs += [(at, old[name]) for at, name in enumerate(kind.now, now) if name in old]
            now, before = now + len(kind.now), before + len(kind.before)
        elif grown_size != size and kind.now != kind.before:
            return None
    if size - now != old_size - before:
        return None
    pairs += zip(range(now, size), range(before, old_size), strict=True)
    return np.array(pairs, np.int64).reshape(-1, 2).T
