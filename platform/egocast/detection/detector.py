"""From a video's dense features to its segments."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import TypeAdapter

from egocast.core.actions import Span
from egocast.detection.network import DetectorNetwork, DetectorSpec, Points
from egocast.perception.features import Features
from egocast.storage.weights import load_spec, load_weights

# Proposals that overlap more than this are of one action. Those beyond the second vote on its ends.
SAME_ACTION, AGREEING = 0.3, 0.6
ROWS_AT_ONCE = 4096
# Features that differ by less than this share of their length show the same.
SLIGHTEST_CHANGE = 0.02


class Detection(NamedTuple):
    span: Span
    score: float


class Detector:
    def __init__(self, folder: Path, threshold: float) -> None:
        self.spec, self.threshold = load_spec(TypeAdapter(DetectorSpec), folder), threshold
        self.network = load_weights(DetectorNetwork(self.spec), folder)

    def __call__(self, dense: Features, end_seconds: float, first_row: int = 0) -> list[Detection]:
        """Return the segments in order. `dense` has the rows from `first_row` to the end."""
        length = max((len(track.present) for track in dense.values()), default=0)
        parts = [self._propose(dense, at, length) for at in range(0, length, ROWS_AT_ONCE)]
        if not parts:
            return []
        rows, scores = map(np.concatenate, zip(*parts, strict=True))
        spans = self.spec.grid.seconds(first_row + rows).clip(0, end_seconds)
        detections = (
            Detection((round(start, 2), min(round(stop, 2), end_seconds)), score)
            for (start, stop), score in merge(spans, scores)
        )
        return sorted(
            each
            for each in detections
            if each.span[0] < each.span[1] and self._has_change(dense, each.span, first_row)
        )

    def _has_change(self, dense: Features, span: Span, first_row: int) -> bool:
        """Nothing happens in a still and silent picture, whatever the network makes of it."""
        start, stop = (int(row) - first_row for row in self.spec.grid.rows(span))
        for track in dense.values():
            around = track[max(0, start - 1) : max(0, stop + 3)]
            rows = around.clips[around.present, 0]
            if ((rows - rows[:1]).norm(dim=1) > SLIGHTEST_CHANGE * rows.norm(dim=1)).any():
                return True
        return False

    @torch.inference_mode()
    def _propose(
        self, dense: Features, at: int, length: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the sure proposals of a part of the video, seen with what surrounds it."""
        first, last = max(0, at - self.spec.reach), min(length, at + ROWS_AT_ONCE + self.spec.reach)
        is_real = torch.ones(
            1, last - first, dtype=torch.bool, device=self.network.head.bias.device
        )
        features = {
            name: (is_real.new_zeros(1, last - first, width, dtype=torch.float), ~is_real)
            for name, width in self.spec.feature_widths.items()
        }
        for name in features.keys() & dense:
            part = dense[name][first:last]
            features[name] = (
                part.clips[None, :, 0].to(is_real.device),
                part.present[None].to(is_real.device),
            )
        points: Points = self.network(features, is_real)
        scores, rows = points.logits[0].sigmoid(), first + points.rows
        kept = (scores >= self.threshold) & (rows >= at) & (rows < at + ROWS_AT_ONCE)
        spans, sureness = (each[kept].cpu().double().numpy() for each in (points.spans[0], scores))
        return first + spans, sureness


def overlaps(span: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Return the intersection over union of a span with each of (n, 2) others."""
    (start, stop), (starts, stops) = np.asarray(span), np.reshape(others, (-1, 2)).T
    shared = (np.minimum(stop, stops) - np.maximum(start, starts)).clip(0)
    return np.asarray(shared / (stop - start + stops - starts - shared).clip(1e-9))


def merge(
    spans: NDArray[np.float64], scores: NDArray[np.float64]
) -> list[tuple[list[float], float]]:
    """Keep the surest proposal of each action, with the mean ends of those that agree with it."""
    order = np.argsort(spans[:, 0], kind="stable")
    spans, scores, starts = spans[order], scores[order], spans[order, 0]
    is_open, kept = spans[:, 0] < spans[:, 1], []
    for index in np.argsort(-scores, kind="stable"):
        if is_open[index]:
            start, stop = spans[index]
            near = slice(*starts.searchsorted([start - (stop - start) / SAME_ACTION, stop]))
            overlap = overlaps(spans[index], spans[near])
            votes = scores[near] * (overlap > AGREEING) * is_open[near]
            kept.append((np.average(spans[near], 0, votes + 1e-12).tolist(), float(scores[index])))
            is_open[near] &= overlap <= SAME_ACTION
    return kept
