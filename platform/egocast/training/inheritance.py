"""Starting a network from the weights of one that had other classes."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Classes(NamedTuple):
    """The verbs, the nouns or the whole actions of a network, before and now."""

    before: Sequence[Hashable]
    now: Sequence[Hashable]
    grown: Mapping[str, Tensor]
    """The weights of the same network with one more of them, which shows where it keeps them."""


@torch.no_grad()
def inherit(network: nn.Module, saved: Mapping[str, Tensor], kinds: Sequence[Classes]) -> list[str]:
    """Copy the saved weights in, each class's to its new place. Return those that did not fit.

    Along an axis that holds classes, the kinds are taken to come in order, and anything else last.
    """
    state, unfitting = network.state_dict(), []
    for name, weights in state.items():
        old = saved.get(name)
        axes = [
            _places(size, old.shape[axis], [(each, each.grown[name].shape[axis]) for each in kinds])
            for axis, size in enumerate(weights.shape)
            if old is not None and old.ndim == weights.ndim
        ]
        fitting = [axis for axis in axes if axis is not None]
        if old is None or not old.ndim == weights.ndim == len(fitting):
            unfitting.append(name)
        elif old.shape == weights.shape and all(torch.equal(*axis) for axis in fitting):
            weights.copy_(old)
        else:
            now, before = (
                torch.meshgrid(*each, indexing="ij") for each in zip(*fitting, strict=True)
            )
            weights[now] = old[before].to(weights)
    network.load_state_dict(state)
    return unfitting


def _places(size: int, old_size: int, growth: Sequence[tuple[Classes, int]]) -> Tensor | None:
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
    return torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
