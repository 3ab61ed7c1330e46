"""The metrics of recognitions and of forecasts, all as fractions."""

from collections.abc import Sequence
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rapidfuzz.distance import DamerauLevenshtein, Levenshtein
from rapidfuzz.process import cpdist
from torch import Tensor

from egocast.anticipation.choosing import as_texts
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


def accuracies_apart(recognitions: Recognitions, truth: Sequence[Action]) -> dict[str, float]:
    """Return top-1 with the verb and the noun each chosen by itself, as in MTCN's Table 2."""
    chosen = np.stack([recognitions.verbs.argmax(1), recognitions.nouns.argmax(1)], 1)
    hits = chosen == np.array(truth)
    shares = (*hits.mean(0), hits.all(1).mean())
    return {f"apart/{part}_top1": float(share) for part, share in zip(PARTS, shares, strict=True)}


def edit_distances(
    forecasts: ArrayLike, truths: ArrayLike, *, also_first: bool = True
) -> dict[str, float]:
    """Return the mean distance per action of each of (n, K, Z, 2) forecasts' closest future.

    As in Ego4D's scorer, `ed` is Levenshtein's, and the closest is taken separately for verbs,
    nouns and actions. `damerau`, which the papers name, counts a swap of neighbours as one edit.
    """
    metrics, forecasts, truths = {}, np.asarray(forecasts), np.asarray(truths)
    for part in PARTS:
        plain, swapping = _distances(forecasts, truths, part, [Levenshtein, DamerauLevenshtein])
        metrics[f"{part}_ed"] = plain.min(1).mean()
        if also_first:
            metrics[f"first/{part}_ed"] = plain[:, 0].mean()
        metrics[f"{part}_damerau"] = swapping.min(1).mean()
    return {name: float(value) for name, value in metrics.items()}


def future_distances(forecasts: ArrayLike, truths: ArrayLike, part: str) -> NDArray[np.float64]:
    """Return the (n, K) distance per action of each future from its (n, Z, 2) truth."""
    return _distances(forecasts, truths, part, [Levenshtein])[0]


def _distances(
    forecasts: ArrayLike, truths: ArrayLike, part: str, measures: Sequence[ModuleType]
) -> list[NDArray[np.float64]]:
    given, wanted = _symbols(forecasts, part), _symbols(truths, part)
    count, futures, length = given.shape
    # Only equality with the truth matters, so a symbol is named by its first place there.
    both = np.concatenate([wanted, given.reshape(count, -1)], 1)
    matches = both[..., None] == wanted[:, None]
    places = np.where(matches.any(-1), matches.argmax(-1), length).reshape(count, -1, length)
    texts = np.array(as_texts(places.reshape(-1, length)), object).reshape(count, -1)
    pairs = texts[:, 1:].ravel(), texts[:, 0].repeat(futures)
    return [
        cpdist(*pairs, scorer=measure.distance).reshape(count, futures) / length
        for measure in measures
    ]


def verb_shares(forecasts: ArrayLike, num_verbs: int) -> NDArray[np.float64]:
    """Return (forecasts, verbs): how often each verb is among a forecast's actions."""
    verbs = (each.ravel() for each in _symbols(forecasts, "verb"))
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


def _symbols(actions: ArrayLike, part: str) -> NDArray[np.int64]:
    """Turn (..., 2) ids into one number for each verb, noun or action."""
    pairs = np.asarray(actions, np.int64)
    return (
        pairs[..., 0] << 32 | pairs[..., 1] if part == "action" else pairs[..., PARTS.index(part)]
    )
