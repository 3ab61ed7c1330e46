"""Accuracy of recognitions and edit distance of forecasts, all as fractions."""

from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from egocast.core.actions import Action, Future
from egocast.evaluation.tables import PARTS
from egocast.recognition.recognitions import Recognitions


def accuracies(recognitions: Recognitions, truth: Sequence[Action]) -> dict[str, float]:
    """Return top-1, top-5 and mean class accuracy of verbs, nouns and actions."""
    pairs = torch.tensor(truth)
    verbs, nouns, _ = recognitions.ranking_scores()
    hits = {
        "verb": verbs.argsort(dim=1, descending=True, stable=True)[:, :5] == pairs[:, :1],
        "noun": nouns.argsort(dim=1, descending=True, stable=True)[:, :5] == pairs[:, 1:],
        "action": (recognitions.ranked[:, :5] == pairs[:, None]).all(-1),
    }
    metrics = {}
    for part in PARTS:
        top1, top5 = hits[part][:, 0].numpy(), hits[part].any(1).numpy()
        _, classes = np.unique(_symbols(truth, part), return_inverse=True)
        metrics[f"{part}_top1"] = float(top1.mean())
        metrics[f"{part}_top5"] = float(top5.mean())
        metrics[f"{part}_mean_class"] = float(
            (np.bincount(classes, top1) / np.bincount(classes)).mean()
        )
    return metrics


def edit_distances(
    forecasts: Sequence[Sequence[Future]], truths: Sequence[Future]
) -> dict[str, float]:
    """Return the mean Levenshtein distance per action of each forecast's closest future.

    As in Ego4D's scorer, the closest is taken separately for verbs, nouns and actions.
    """
    return {
        f"{part}_ed": float(
            np.mean([_closest(*pair, part) for pair in zip(forecasts, truths, strict=True)])
        )
        for part in PARTS
    }


def _closest(futures: Sequence[Future], truth: Future, part: str) -> float:
    wanted = _symbols(truth, part)
    return min(Levenshtein.distance(_symbols(each, part), wanted) for each in futures) / len(truth)


def _symbols(actions: Sequence[Action], part: str) -> list[int]:
    if part == "action":
        return [verb_id << 24 | noun_id for verb_id, noun_id in actions]
    column = PARTS.index(part)
    return [action[column] for action in actions]
