"""A pyramid of temporal convolutions. Each of its points proposes the action around it.

The pyramid, its ranges and its boundaries follow ActionFormer (Zhang et al., 2022).
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from egocast.core.settings import Settings
from egocast.perception.features import Modality
from egocast.perception.grid import Grid
from egocast.recognition.projection import Projections

# Each row is told how like the rows this far away it is, which shows a change whatever the action.
LIKENESS_ROWS = (1, 2, 4)
ROWS_PER_COARSEST_POINT = 16


class DetectorSpec(Settings):
    grid: Grid
    feature_widths: dict[Modality, int]
    width: int
    input_dropout: float
    reach: int
    """The rows of a training stretch, a power of two. No action is longer, as far as it knows."""


class Points(NamedTuple):
    rows: Tensor
    """(points,): where each is."""
    strides: Tensor
    """(points,): the rows between the points of its level."""
    logits: Tensor
    """(batch, points): its actionness, which is how well its proposal should overlap an action."""
    spans: Tensor
    """(batch, points, 2): its proposal's start and stop, in rows."""
    states: Tensor
    """(batch, rows, width): the finest level."""


class _Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.linear = nn.LayerNorm(width), nn.Linear(3 * width, width)

    def forward(self, states: Tensor, is_real: Tensor, stride: int = 1) -> Tensor:
        padded = functional.pad(self.norm(states) * is_real, (0, 0, 1, 1))
        length = states.shape[1]
        around = torch.cat([padded[:, at : at + length : stride] for at in range(3)], -1)
        return states[:, ::stride] + functional.gelu(self.linear(around))


class DetectorNetwork(nn.Module):
    def __init__(self, spec: DetectorSpec) -> None:
        super().__init__()
        self.spec, width = spec, spec.width
        self.projections = Projections(spec.feature_widths, width, spec.input_dropout)
        self.likeness = nn.Linear(2 * len(LIKENESS_ROWS) * len(self.projections), width)
        levels = (spec.reach // ROWS_PER_COARSEST_POINT).bit_length()
        self.entries = nn.ModuleList(_Convolution(width) for _ in range(levels))
        self.levels = nn.ModuleList(_Convolution(width) for _ in range(levels))
        self.neck, self.norm = _Convolution(width), nn.LayerNorm(width)
        self.head = nn.Linear(width, 3)
        nn.init.constant_(self.head.bias[:1], -2)

    def forward(
        self, features: Mapping[Modality, tuple[Tensor, Tensor]], is_real: Tensor
    ) -> Points:
        """Each modality has (batch, rows, width) features and says which rows are present.

        Rows that are not (batch, rows) `is_real` lie beyond the video's end.
        """
        projected, likeness = [], []
        for name, projection in self.projections.by_modality.items():
            rows, present = features[name]
            shown = (present & is_real)[..., None]
            projected.append(projection(rows) * shown)
            likeness += _likeness(functional.normalize(projection.scale(rows), dim=-1) * shown)
        states = torch.stack(projected).sum(0) + self.likeness(torch.stack(likeness, -1))

        places, mask = torch.arange(is_real.shape[1], device=is_real.device), is_real[..., None]
        pyramid, outputs, where, strides = [], [], [], []
        for level, (entry, deeper) in enumerate(zip(self.entries, self.levels, strict=True)):
            step = 2 if level else 1
            states = entry(states, mask, step)
            places, mask = places[::step], mask[:, ::step]
            pyramid.append(states := deeper(states, mask))
            outputs.append(self.head(self.norm(self.neck(states, mask))))
            where.append(places)
            strides.append(torch.full_like(places, 2**level))
        output, at, stride = torch.cat(outputs, 1).float(), torch.cat(where), torch.cat(strides)
        before, after = (2 * stride[:, None] * functional.softplus(output[..., 1:])).unbind(-1)
        return Points(
            at, stride, output[..., 0], torch.stack([at - before, at + after], -1), pyramid[0]
        )


def _likeness(directions: Tensor) -> list[Tensor]:
    """Return, for each distance, each row's cosine with an earlier and with a later row."""
    cosines = []
    for distance in LIKENESS_ROWS:
        earlier = functional.pad(directions, (0, 0, distance, 0))[:, :-distance]
        backward = (directions * earlier).sum(-1)
        cosines += [backward, functional.pad(backward, (0, distance))[:, distance:]]
    return [4 * each for each in cosines]
