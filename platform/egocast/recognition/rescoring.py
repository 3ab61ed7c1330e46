"""Asking the action language model about a classifier's likeliest answers."""

from typing import NamedTuple

import torch
from torch import Tensor

from egocast.core.compute import autocast, quick_fp32
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision
from egocast.recognition.action_lm import ActionLM
from egocast.recognition.heads import Heads, best_combinations
from egocast.recognition.recognitions import RANKED_ACTIONS, Recognitions
from egocast.recognition.settings import RescoringSettings

WINDOWS_PER_BATCH = 64
# MTCN knows which classes are common too, so this share of that knowledge is not counted again.
KNOWN_SHARE = 0.5


class Candidates(NamedTuple):
    """What each window's target might be. Nothing here depends on λ."""

    labels: Tensor
    """(windows, candidates, heads)."""
    mtcn: Tensor
    """(windows, candidates): the log-probability under MTCN of each, or of its beam's sequence."""
    language: Tensor
    """(windows, candidates): the same under the language model."""


def rescore(
    model: ActionLM,
    scores: Tensor,
    contexts: Tensor,
    settings: RescoringSettings,
    precision: Precision,
    *,
    truth: Tensor | None = None,
    report: Report = ignore,
) -> Candidates:
    """Find and rate the candidates of each of (windows, window) rows of `scores`.

    Given the rows' true labels, the language model is shown the target's true neighbours.
    """
    found = []
    with autocast(model.spec.settings.precision(precision)), quick_fp32(), torch.inference_mode():
        for batch in contexts.split(WINDOWS_PER_BATCH):
            if settings.kind == "beam":
                found.append(_by_beam(model, scores, batch, truth, settings.beams))
            else:
                found.append(_by_posterior(model, scores, batch, truth))
            report(Update(advance=len(batch)))
    return Candidates(*map(torch.cat, zip(*found, strict=True)))


def fuse(
    heads: Heads, scores: Tensor, candidates: Candidates | None, settings: RescoringSettings
) -> Recognitions:
    """Weigh the targets' (windows, classes) scores against the language model, by equation 6."""
    weight = settings.language_weight
    if candidates is None or not weight:
        return Recognitions.from_scores(heads, scores)
    fused = weight * candidates.language + (1 - weight) * candidates.mtcn
    if settings.kind == "beam":
        answers = candidates.labels[torch.arange(len(fused)), fused.argmax(1)]
        return Recognitions.from_scores(heads, scores, answers)
    ranked = heads.decode(candidates.labels)
    return Recognitions(*heads.marginals(scores), ranked, candidates.mtcn.exp()).reweighed(fused)


def _by_posterior(
    model: ActionLM, scores: Tensor, contexts: Tensor, truth: Tensor | None
) -> Candidates:
    """One pass for each action. What a window repeats, at a video's edge, is hidden."""
    target, device = model.spec.target, model.mask.device
    labels, mtcn = model.heads.best(scores[contexts[:, target]], RANKED_ACTIONS)
    beliefs = scores[contexts].exp() if truth is None else model.believe(truth[contexts])
    is_new = contexts.diff() != 0
    is_shown = torch.cat(
        [is_new[:, :target], is_new.new_zeros(len(is_new), 1), is_new[:, target:]], 1
    )
    beliefs = (beliefs * is_shown[..., None]).to(device)
    asked = labels.to(device)
    language = model.rate(beliefs, model.targets(beliefs), asked) - KNOWN_SHARE * model.prior(asked)
    language *= is_shown.any(1, keepdim=True).to(device)  # With no neighbour it has nothing to add.
    # In a beam's score each tie between two actions counts twice, so λ means the same for both.
    return Candidates(labels, mtcn, 2 * language.cpu())


def _by_beam(
    model: ActionLM, scores: Tensor, contexts: Tensor, truth: Tensor | None, beams: int
) -> Candidates:
    """MTCN's section 3.3. A window at a video's edge is left to MTCN alone."""
    if truth is None:
        sequences, mtcn = beam_search(model.heads, scores[contexts], beams)
    else:
        candidates, mtcn = model.heads.best(scores[contexts[:, model.spec.target]], beams)
        sequences = truth[contexts][:, None].repeat(1, mtcn.shape[1], 1, 1)
        sequences[:, :, model.spec.target] = candidates

    targets = sequences[:, :, model.spec.target]
    # Where all beams agree on the target, the language model cannot change it.
    contested = contexts.diff().all(1) & (targets != targets[:, :1]).flatten(1).any(1)
    language = torch.zeros_like(mtcn)
    if contested.any():
        likelihood = model.log_likelihood(sequences[contested].flatten(0, 1))
        language[contested] = likelihood.view(-1, mtcn.shape[1])
    return Candidates(targets, mtcn, language)


def beam_search(heads: Heads, scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the best (n, count, window, heads) sequences of (n, window, classes), with scores."""
    labels, log_probabilities = heads.best(scores.flatten(0, 1), count)
    labels = labels.unflatten(0, scores.shape[:2]).transpose(1, 2)
    columns, totals = best_combinations(
        log_probabilities.unflatten(0, scores.shape[:2]).unbind(1), count
    )
    return labels.take_along_dim(columns[..., None], 1), totals
