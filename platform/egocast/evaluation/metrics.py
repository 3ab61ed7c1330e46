"""Accuracy of recognitions and edit distance of forecasts, all as fractions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from egocast.core.actions import Action, Future
from egocast.datasets.dataset import Subsets
from egocast.evaluation.tables import PARTS
from egocast.recognition.recognitions import Recognitions


def accuracies(
    recognitions: Recognitions, truth: Sequence[Action], videos: Sequence[str], subsets: Subsets
) -> dict[str, float]:
    """Return top-1, top-5 and mean class accuracy, and top-1 on each subset that has a segment."""
    pairs = np.array(truth)
    verbs, nouns, _ = recognitions.ranking_scores()
    hits = {
        "verb": _top5(verbs) == pairs[:, :1],
        "noun": _top5(nouns) == pairs[:, 1:],
        "action": (recognitions.ranked[:, :5].numpy() == pairs[:, None]).all(-1),
    }
    tail = {
        "verb": np.isin(pairs[:, 0], subsets.tail_verbs),
        "noun": np.isin(pairs[:, 1], subsets.tail_nouns),
    }
    tail["action"] = tail["verb"] | tail["noun"]
    unseen = np.isin(videos, subsets.unseen_videos)
    metrics = {}
    for part in PARTS:
        top1 = hits[part][:, 0]
        _, classes = np.unique(_symbols(truth, part), return_inverse=True)
        metrics[f"{part}_top1"] = top1.mean()
        metrics[f"{part}_top5"] = hits[part].any(1).mean()
        metrics[f"{part}_mean_class"] = (np.bincount(classes, top1) / np.bincount(classes)).mean()
        for name, rows in (("unseen", unseen), ("tail", tail[part])):
            if rows.any():
                metrics[f"{name}/{part}_top1"] = top1[rows].mean()
    return {name: float(value) for name, value in metrics.items()}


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


def _top5(scores: Tensor) -> NDArray[np.int64]:
    return scores.topk(min(5, scores.shape[1])).indices.numpy()


def _closest(futures: Sequence[Future], truth: Future, part: str) -> float:
    wanted = _symbols(truth, part)
    return min(Levenshtein.distance(_symbols(each, part), wanted) for each in futures) / len(truth)


def _symbols(actions: Sequence[Action], part: str) -> list[int]:
    if part == "action":
        return [verb_id << 24 | noun_id for verb_id, noun_id in actions]
    column = PARTS.index(part)
    return [action[column] for action in actions]
