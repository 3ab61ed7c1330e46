"""MTCN's audio-visual transformer (Kazakos et al., 2021, section 3.1)."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from egocast.core.settings import Settings
from egocast.perception.features import Modality
from egocast.recognition.heads import Heads
from egocast.recognition.settings import MTCNSettings
from egocast.recognition.transformer import Encoder, fourier_features
from egocast.storage.weights import load_spec, load_weights


class MTCNSpec(Settings):
    settings: MTCNSettings
    heads: Heads
    feature_widths: dict[Modality, int]


class MTCNOutput(NamedTuple):
    logits: Tensor
    """(batch, classes), for the target segment."""
    token_logits: Tensor | None
    """(batch, modalities, window, clips, classes), for each token's own segment, in training."""
    attention: Tensor | None
    """(batch, heads, modalities, window): where each summary token looked last, in evaluation."""


class Projection(nn.Module):
    """Brings one modality's features to the transformer's width."""

    mean: Tensor
    std: Tensor

    def __init__(self, feature_width: int, settings: MTCNSettings) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("std", torch.ones(feature_width))
        self.dropout = nn.Dropout(settings.input_dropout)
        self.linear = nn.Linear(feature_width, settings.width)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.linear(self.dropout((features - self.mean) / self.std)))


class MTCN(nn.Module):
    positions: Tensor

    def __init__(self, spec: MTCNSpec) -> None:
        super().__init__()
        self.spec, settings = spec, spec.settings
        summaries = len(spec.heads.sizes)
        places = settings.window + summaries

        def vectors(count: int) -> nn.Parameter:
            return nn.Parameter(settings.embedding_std * torch.randn(count, settings.width))

        self.projections = nn.ModuleDict(
            {name: Projection(width, settings) for name, width in spec.feature_widths.items()}
        )
        self.modalities = vectors(2) if len(self.projections) == 2 else None
        self.summaries = vectors(summaries)
        match settings.positions:
            case "absolute":
                self.positions = vectors(places)
            case "fourier":
                self.register_buffer("positions", fourier_features(places, settings.width))
            case "relative":
                self.register_buffer("positions", torch.zeros(places, settings.width))
        self.dropout = nn.Dropout(settings.input_dropout)
        self.encoder = Encoder(
            settings, relative_positions=places if settings.positions == "relative" else 0
        )
        self.classifier = nn.Linear(settings.width, sum(spec.heads.sizes))

    @classmethod
    def load(cls, folder: Path) -> "MTCN":
        return load_weights(cls(load_spec(MTCNSpec, folder)), folder)

    def project(self, features: Mapping[Modality, Tensor]) -> Tensor:
        """Turn each modality's (..., clips, features) into (..., modalities, clips, width)."""
        return torch.stack(
            [self.projections[name](features[name]) for name in self.spec.feature_widths], dim=-3
        )

    def forward(self, projected: Tensor, present: Tensor) -> MTCNOutput:
        """Classify each window's target segment.

        `projected` is (batch, window, modalities, clips, width) and `present` is (batch, window,
        modalities). All clips of a segment share its position.
        """
        batch, window, modalities, clips, _ = projected.shape
        summaries, device = len(self.summaries), projected.device
        tokens = projected.transpose(1, 2)
        if self.modalities is not None:
            tokens = tokens + self.modalities[:, None, None]
        starts = self.summaries.expand(batch, -1, -1)
        if self.spec.settings.start_from_target:
            place = self.spec.settings.target
            own = projected[:, place].mean(2) * present[:, place, :, None]
            starts = starts + own.sum(1, keepdim=True)
        tokens = torch.cat([tokens.flatten(1, 3), starts], dim=1)
        places = torch.arange(window + summaries, device=device)
        places = torch.cat(
            [places[:window].repeat_interleave(clips).repeat(modalities), places[window:]]
        )
        visible = present.transpose(1, 2).flatten(1).repeat_interleave(clips, dim=1)
        last_tokens = torch.arange(len(places) - summaries, len(places), device=device)

        encoded, attention = self.encoder(
            self.dropout(tokens + self.positions[places]),
            wanted=None if self.training else last_tokens.expand(batch, -1),
            present=torch.cat([visible, visible.new_ones(batch, summaries)], dim=1),
            positions=places,
        )
        logits = self.classifier(encoded)
        # Each summary token answers for its own head only.
        heads = logits[:, -summaries:].split(self.spec.heads.sizes, -1)
        target = torch.cat([head[:, token] for token, head in enumerate(heads)], dim=-1)
        grid = (modalities, window, clips)
        if self.training:
            return MTCNOutput(target, logits[:, :-summaries].unflatten(1, grid), None)
        return MTCNOutput(target, None, attention[..., :-summaries].unflatten(-1, grid).sum(-1))
