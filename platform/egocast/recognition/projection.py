"""Bringing features to the scale and width of a model."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from egocast.perception.features import Features, Modality, Track
from egocast.recognition.dropout import Dropout

SEGMENTS_FOR_STATISTICS = 5000


class Standardization(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, feature_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("std", torch.ones(feature_width))

    def standardize(self, tracks: Sequence[Track]) -> None:
        """Measure a clip of evenly spaced segments, so that large features are never read whole."""
        stride = 1 + sum(len(track.present) for track in tracks) // SEGMENTS_FOR_STATISTICS
        sample = torch.cat([track.clips[::stride, 0][track.present[::stride]] for track in tracks])
        if len(sample) > 1:
            std, self.mean = torch.std_mean(sample, dim=0)
            # A feature that hardly varies in training must not blow up when it does later.
            self.std = std.clamp(min=0.1 * std.mean().item() + 1e-6)

    def scale(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.std


class Projection(Standardization):
    def __init__(self, feature_width: int, width: int, dropout: float) -> None:
        super().__init__(feature_width)
        self.dropout = Dropout(dropout)
        self.linear = nn.Linear(feature_width, width)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.linear(self.dropout(self.scale(features))))


class Projections(nn.ModuleDict):
    """One for each modality."""

    def __init__(self, feature_widths: Mapping[Modality, int], width: int, dropout: float) -> None:
        own = {name: Projection(each, width, dropout) for name, each in feature_widths.items()}
        super().__init__({str(name): each for name, each in own.items()})
        self.by_modality = own

    def standardize(self, videos: Sequence[Features]) -> None:
        for name, projection in self.by_modality.items():
            projection.standardize([video[name] for video in videos if name in video])
