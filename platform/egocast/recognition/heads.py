"""What a model predicts: a verb and a noun apart, or the whole action as one class.

Labels have a column per head. Scores are log-probabilities, with the heads' classes side by side.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from egocast.core.actions import Action


@dataclass(frozen=True)
class Heads:
    num_verbs: int
    num_nouns: int
    actions: tuple[Action, ...] | None = None
    """The classes of the one head, or None for a verb head and a noun head."""

    @property
    def sizes(self) -> list[int]:
        return [len(self.actions)] if self.actions else [self.num_verbs, self.num_nouns]

    def encode(self, actions: Sequence[Action]) -> Tensor:
        """Return (actions, heads) labels. An action that the one head lacks gets the mask's."""
        if not self.actions:
            return torch.tensor(actions).view(-1, 2)
        ids = {action: index for index, action in enumerate(self.actions)}
        return torch.tensor([ids.get(action, len(ids)) for action in actions]).view(-1, 1)

    def decode(self, labels: Tensor) -> Tensor:
        """Turn (..., heads) labels into (..., 2) verb and noun ids."""
        return torch.tensor(self.actions)[labels[..., 0]] if self.actions else labels

    def normalize(self, logits: Tensor) -> Tensor:
        """Turn logits into scores."""
        return torch.cat(
            [head.log_softmax(-1) for head in logits.float().split(self.sizes, -1)], -1
        )

    def log_probability(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Pick (..., heads) labels out of (..., classes) scores, summing over the heads."""
        heads = zip(scores.split(self.sizes, -1), labels.split(1, -1), strict=True)
        return torch.cat([head.gather(-1, own) for head, own in heads], -1).sum(-1)

    def best(self, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return the likeliest (n, count, heads) labels and their (n, count) log-probabilities."""
        return best_combinations(scores.split(self.sizes, -1), count)

    def marginals(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Return (n, verbs) and (n, nouns) probabilities."""
        if not self.actions:
            return scores[:, : self.num_verbs].exp(), scores[:, self.num_verbs :].exp()
        verb_ids, noun_ids = torch.tensor(self.actions).T
        return (
            torch.zeros(len(scores), self.num_verbs).index_add(1, verb_ids, scores.exp()),
            torch.zeros(len(scores), self.num_nouns).index_add(1, noun_ids, scores.exp()),
        )


def best_combinations(choices: Sequence[Tensor], count: int) -> tuple[Tensor, Tensor]:
    """Beam search: take one column from each (n, options) tensor, for the largest sums.

    Returns the (n, count, len(choices)) columns and the (n, count) sums, best first. The choices
    are independent, so the search is exact.
    """
    totals = choices[0].new_zeros(len(choices[0]), 1)
    paths = totals.new_zeros(len(totals), 1, 0, dtype=torch.long)
    for choice in choices:
        values, columns = choice.topk(min(count, choice.shape[1]))
        # A pair of the i-th and the j-th best has i × j pairs that are at least as good.
        ranks = [
            torch.arange(1, each.shape[1] + 1, device=each.device) for each in (totals, values)
        ]
        parents, children = (torch.outer(*ranks) <= count).nonzero().T
        totals, kept = (totals[:, parents] + values[:, children]).topk(min(count, len(parents)))
        parents, children = parents[kept], children[kept]
        paths = torch.cat(
            [paths.take_along_dim(parents[..., None], 1), columns.gather(1, children)[..., None]],
            -1,
        )
    return paths, totals
