"""The detector's training examples and loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from egocast.core.actions import Action, Span
from egocast.detection.network import DetectorNetwork, DetectorSpec, Points
from egocast.detection.settings import DetectionSettings
from egocast.perception.feature_table import feature_tables
from egocast.perception.features import Features
from egocast.perception.grid import Grid
from egocast.recognition.heads import Heads
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick

FEWEST_ROWS, MOST_ROWS = 128, 1024
# These shares of the stretches end early, as an unfinished video does, and lose their sound.
CUT_SHARE, SILENT_SHARE = 0.25, 0.1
# This share show one strange scene in which nothing happens, which training videos may never do.
STILL_SHARE = 0.1
# A point answers for an action whose centre is within the first of these many of its strides, and
# whose far end is between the other two.
NEAR, SHORTEST, LONGEST = 1.5, 2, 4
CLASS_WEIGHT = 0.3


class Annotations(NamedTuple):
    spans: Sequence[Span]
    actions: Sequence[Action]
    withheld: Sequence[Span] = ()
    """The segments of the same video in other splits, which are neither action nor background."""


class DetectorObjective(Objective):
    """The videos lie end to end, and an example is any stretch of them.

    Naming each row's action is a second task, which teaches it what tells actions apart.
    """

    spans: Tensor
    reached: Tensor
    labels: Tensor
    counts: Tensor

    def __init__(
        self,
        settings: DetectionSettings,
        grid: Grid,
        heads: Heads,
        dense: Sequence[Features],
        videos: Sequence[Annotations],
    ) -> None:
        super().__init__()
        lengths = [max((len(track.present) for track in own.values()), default=1) for own in dense]
        self.tables = feature_tables(dense, lengths)
        self.heads, self.total = heads, sum(lengths)
        spans, labels, counts = _lay_out(grid, videos, lengths)
        longest = int(np.diff(spans).max())
        self.reach = min(MOST_ROWS, max(FEWEST_ROWS, 2 ** (2 * longest).bit_length()))
        # The segments that can lie in a stretch are a run of them, no longer than `most`.
        reached = np.maximum.accumulate(spans[:, 1])
        self.most = int(
            (spans[:, 0].searchsorted(reached + self.reach) - np.arange(len(spans))).max()
        )
        tensors = {"spans": spans, "reached": reached, "labels": labels, "counts": counts}
        for name, values in tensors.items():
            self.register_buffer(name, torch.from_numpy(values))

        widths = {name: table.width for name, table in self.tables.items()}
        self.model = DetectorNetwork(
            DetectorSpec(
                grid=grid,
                feature_widths=widths,
                width=settings.width,
                input_dropout=settings.input_dropout,
                reach=self.reach,
            )
        )
        self.model.projections.standardize(dense)
        self.classifier = nn.Linear(settings.width, sum(heads.sizes))
        self.num_examples, self.num_chances = max(settings.batch_size, self.total // self.reach), 5
        self.is_replayable = all(table.is_resident for table in self.tables.values())

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        within, cut, length, silence, still = chances.T
        starts = pick((indices + within.double()) / self.num_examples, self.total + self.reach // 2)
        starts = (starts - self.reach // 2).clamp(0, self.total - 1)
        lengths = torch.where(cut < CUT_SHARE, (self.reach**length).long(), self.reach)
        lengths = torch.minimum(lengths, self.total - starts)
        places = torch.arange(self.reach, device=starts.device)
        rows = (starts[:, None] + places).clamp(max=self.total - 1)
        is_real, heard = places < lengths[:, None], (silence >= SILENT_SHARE)[:, None]
        features = {
            name: (table.read(rows)[:, :, 0], table.present[rows] & (heard | (column == 0)))
            for column, (name, table) in enumerate(self.tables.items())
        }
        is_still = still < STILL_SHARE
        for name, (own, present) in features.items():
            spread = self.model.projections.by_modality[name].std
            strange = own[:, :1] + spread * torch.randn_like(own[:, :1])
            features[name] = torch.where(is_still[:, None, None], strange, own), present
        points: Points = self.model(features, is_real)
        counts = is_real & self.counts[rows]

        truth, is_action = self._assign(points, starts, lengths * ~is_still)
        weights = counts[:, points.rows]
        overlap = _overlap(points.spans, truth)
        wanted = overlap.detach() * is_action
        actionness = functional.binary_cross_entropy_with_logits(
            points.logits, wanted, reduction="none"
        )
        located = ((actionness + (1 - overlap) * is_action) * weights).sum()

        labels = self.labels[rows]
        is_named = counts & (labels[..., 0] >= 0) & ~is_still[:, None]
        named = self.heads.log_probability(
            self.heads.normalize(self.classifier(points.states)), labels.clamp(min=0)
        )
        return torch.sub(located, (named * is_named).sum(), alpha=CLASS_WEIGHT / 2) / rows.numel()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.model.spec, folder)

    def _assign(self, points: Points, starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Return the shortest action that each point answers for, and whether there is one."""
        first = torch.searchsorted(self.reached, starts.double())
        nearby = (first[:, None] + torch.arange(self.most, device=first.device)).clamp(
            max=len(self.spans) - 1
        )
        spans = (self.spans[nearby] - starts[:, None, None]).float()
        spans = spans.clamp(min=-0.5).minimum(lengths[:, None, None] - 0.5)

        start, stop = spans[:, None].unbind(-1)  # Each is (batch, 1, segments).
        strides, half = points.strides[:, None], (stop - start) / 2
        off_centre = (points.rows[:, None] - (start + stop) / 2).abs()
        far = (off_centre + half) / strides
        fits = (off_centre <= half) & (off_centre <= NEAR * strides) & (half > 0)
        fits &= ((far > SHORTEST) | (strides == 1)) & ((far <= LONGEST) | (strides == strides[-1]))
        shortest, chosen = torch.where(fits, half, torch.inf).min(-1)
        return spans.take_along_dim(chosen[..., None], 1), shortest < torch.inf


def _lay_out(
    grid: Grid, videos: Sequence[Annotations], lengths: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the segments in rows by their start, each row's label, and whether the row counts."""
    labels, counts = np.full((sum(lengths), 2), -1), np.ones(sum(lengths), bool)
    spans = []
    for video, stop, length in zip(videos, np.cumsum(lengths), lengths, strict=True):
        own, withheld = (
            stop - length + grid.rows(np.reshape(each, (-1, 2))).clip(-0.5, length - 0.5)
            for each in (video.spans, video.withheld)
        )
        for first, last in np.ceil(withheld).astype(int):
            counts[first:last] = False
        for at in np.argsort(own[:, 0] - own[:, 1]):  # Where actions overlap, the shorter wins.
            first, last = np.ceil(own[at]).astype(int)
            labels[first:last], counts[first:last] = video.actions[at], True
        spans.append(own[own[:, 0].argsort()])
    return np.concatenate(spans), labels, counts


def _overlap(first: Tensor, second: Tensor) -> Tensor:
    starts, stops = torch.stack([first, second]).unbind(-1)
    return (stops.amin(0) - starts.amax(0)).clamp(min=0) / (stops.amax(0) - starts.amin(0) + 1e-6)
