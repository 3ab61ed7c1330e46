"""The metrics of detection, as EPIC-KITCHENS-100's challenge defines them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from egocast.core.actions import Action, Span
from egocast.detection.detector import Detection, overlaps
from egocast.evaluation.tables import PARTS
from egocast.recognition.recognitions import Recognitions

OVERLAPS = (0.1, 0.2, 0.3, 0.4, 0.5)


class Instance(NamedTuple):
    video: str
    span: Span
    action: Action
    scores: tuple[float, float, float] = (1, 1, 1)
    """How sure it is as a verb, as a noun and as an action."""

    @classmethod
    def recognized(
        cls, video: str, detections: Sequence[Detection], own: Recognitions
    ) -> list["Instance"]:
        verbs, nouns = own.ranked[:, :1].unbind(-1)
        chances = [own.verbs.gather(1, verbs), own.nouns.gather(1, nouns), own.probabilities[:, :1]]
        rows = zip(detections, own.actions, torch.cat(chances, 1).tolist(), strict=True)
        return [
            cls(video, span, action, (score * verb, score * noun, score * both))
            for (span, score), action, (verb, noun, both) in rows
        ]


def detection_metrics(found: Sequence[Instance], truth: Sequence[Instance]) -> dict[str, float]:
    """Return mAP at each overlap and their mean, over the classes that occur, and F1 at 0.5."""
    metrics = {}
    for column, part in enumerate(PARTS):
        classes: dict[object, tuple[list[Instance], list[Instance]]] = defaultdict(lambda: ([], []))
        ranked = sorted(found, key=lambda each: -each.scores[column])
        for side, instances in enumerate((ranked, truth)):
            for each in instances:
                classes[(*each.action, each.action)[column]][side].append(each)
        hits = [(_hits(own, true), len(true)) for own, true in classes.values() if true]
        precisions = np.mean([_average_precision(*each) for each in hits], 0)
        metrics[f"{part}_map"] = precisions.mean()
        for overlap, precision in zip(OVERLAPS, precisions, strict=True):
            metrics[f"{part}_map_at_{round(100 * overlap)}"] = precision
        metrics[f"{part}_f1"] = (
            2 * sum(own[-1].sum() for own, _ in hits) / (len(found) + len(truth))
        )
    return {name: float(value) for name, value in metrics.items()}


def _hits(ranked: Sequence[Instance], truth: Sequence[Instance]) -> NDArray[np.bool_]:
    """Return (overlaps, ranked): whether each finds a true segment that no surer one has."""
    spans: dict[str, list[Span]] = defaultdict(list)
    for each in truth:
        spans[each.video].append(each.span)
    is_free = {video: np.ones((len(OVERLAPS), len(own)), bool) for video, own in spans.items()}
    hits = np.zeros((len(OVERLAPS), len(ranked)), bool)
    for rank, each in enumerate(ranked):
        if each.video in spans:
            shares = overlaps(each.span, spans[each.video]) * is_free[each.video]
            hits[:, rank] = hit = shares.max(1) > OVERLAPS
            is_free[each.video][hit, shares.argmax(1)[hit]] = False
    return hits


def _average_precision(hits: NDArray[np.bool_], positives: int) -> NDArray[np.float64]:
    """Each hit counts with the best precision that is reached from there on."""
    precision = hits.cumsum(1) / np.arange(1, hits.shape[1] + 1)
    best = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
    return np.asarray((best * hits).sum(1) / positives)
