"""Rescoring MTCN's likeliest sequences with the action language model (section 3.3)."""

from typing import NamedTuple

import torch
from torch import Tensor

from egocast.core.compute import autocast
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision
from egocast.recognition.action_lm import ActionLM
from egocast.recognition.heads import Heads, best_combinations

WINDOWS_PER_BATCH = 64


class Beams(NamedTuple):
    """The candidates for each window's target. Nothing here depends on λ."""

    labels: Tensor
    """(windows, beams, heads): the target's label in each sequence."""
    mtcn: Tensor
    """(windows, beams): each sequence's log-probability under MTCN."""
    language: Tensor
    """(windows, beams): its pseudo-log-likelihood under the language model."""

    def choose(self, weight: float) -> Tensor:
        """Return the (windows, heads) targets of the best sequences, by equation 6."""
        best = (weight * self.language + (1 - weight) * self.mtcn).argmax(1)
        return self.labels[torch.arange(len(best)), best]


def beam_search(heads: Heads, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the best (n, count, window, heads) sequences of (n, window, classes), with scores."""
    labels, log_probabilities = heads.best(scores.flatten(0, 1), count)
    labels = labels.unflatten(0, scores.shape[:2]).transpose(1, 2)
    columns, totals = best_combinations(
        log_probabilities.unflatten(0, scores.shape[:2]).unbind(1), count
    )
    return labels.take_along_dim(columns[..., None], 1), totals


def rescore(
    model: ActionLM,
    scores: Tensor,
    contexts: Tensor,
    *,
    beams: int,
    precision: Precision,
    truth: Tensor | None = None,
    report: Report = ignore,
) -> Beams:
    """Find and score the beams of each of (windows, window) rows of `scores`.

    A window that repeats a segment, at a video's edge, is left to MTCN alone. Given the
    rows' true labels, only the target is searched, between its true neighbours.
    """
    found = []
    for batch in contexts.split(WINDOWS_PER_BATCH):
        if truth is None:
            sequences, mtcn = beam_search(model.heads, scores[batch], beams)
        else:
            candidates, mtcn = model.heads.best(scores[batch[:, model.spec.target]], beams)
            sequences = truth[batch][:, None].repeat(1, mtcn.shape[1], 1, 1)
            sequences[:, :, model.spec.target] = candidates
        targets = sequences[:, :, model.spec.target]
        is_whole = (batch[:, 1:] != batch[:, :-1]).all(1)
        # Where all beams agree on the target, the language model cannot change it.
        contested = is_whole & (targets != targets[:, :1]).flatten(1).any(1)
        language = torch.zeros_like(mtcn)
        if contested.any():
            with autocast(model.spec.settings.precision(precision)):
                likelihood = model.log_likelihood(sequences[contested].flatten(0, 1))
            language[contested] = likelihood.view(-1, mtcn.shape[1])
        found.append(Beams(targets, mtcn, language))
        report(Update(advance=len(batch)))
    return Beams(*map(torch.cat, zip(*found, strict=True)))
