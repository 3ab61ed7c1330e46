"""The metrics of recognitions and of forecasts, all as fractions."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import DamerauLevenshtein, Levenshtein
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
    """Return the mean distance per action of each forecast's closest future.

    As in Ego4D's scorer, `ed` is Levenshtein's, and the closest is taken separately for verbs,
    nouns and actions. `damerau`, which the papers name, counts a swap of neighbours as one edit.
    """
    totals: Counter[str] = Counter()
    for futures, truth in zip(forecasts, truths, strict=True):
        for part in PARTS:
            wanted, given = (
                _symbols(truth, part),
                [_symbols(future, part) for future in set(futures)],
            )
            for name, measure in (("ed", Levenshtein), ("damerau", DamerauLevenshtein)):
                totals[f"{part}_{name}"] += min(measure.distance(each, wanted) for each in given)
    return {name: total / sum(map(len, truths)) for name, total in totals.items()}


def verb_shares(forecasts: Sequence[Sequence[Future]], num_verbs: int) -> NDArray[np.float64]:
    """Return (forecasts, verbs): how often each verb is among a forecast's actions."""
    verbs = (np.array(futures)[..., 0].ravel() for futures in forecasts)
    return np.stack([np.bincount(each, minlength=num_verbs) / len(each) for each in verbs])


def verb_precisions(
    scores: NDArray[np.float64], truths: Sequence[Future], frequent_verbs: Sequence[int]
) -> dict[str, float]:
    """Return EGO-TOPO's mean average precision, over the verbs that do happen after some cut."""
    from sklearn.metrics import average_precision_score  # Takes a second to import.

    happens = np.stack(
        [np.isin(range(scores.shape[1]), _symbols(truth, "verb")) for truth in truths]
    )
    verbs = np.flatnonzero(happens.any(0))
    precisions = np.array(
        [average_precision_score(happens[:, verb], scores[:, verb]) for verb in verbs]
    )
    groups = {"map_all": precisions}
    if frequent_verbs:
        is_frequent = np.isin(verbs, frequent_verbs)
        groups |= {"map_freq": precisions[is_frequent], "map_rare": precisions[~is_frequent]}
    return {name: float(group.mean()) for name, group in groups.items() if len(group)}


def _top5(scores: Tensor) -> NDArray[np.int64]:
    return scores.topk(min(5, scores.shape[1])).indices.numpy()


def _symbols(actions: Sequence[Action], part: str) -> list[int]:
    if part == "action":
        return [verb_id << 24 | noun_id for verb_id, noun_id in actions]
    column = PARTS.index(part)
    return [action[column] for action in actions]
