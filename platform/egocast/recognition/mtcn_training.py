"""MTCN's training examples and loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from egocast.core.actions import Action
from egocast.core.windows import all_segments, context_windows
from egocast.perception.features import Features, Modality
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.projection import Projection
from egocast.recognition.settings import MTCNSettings
from egocast.storage.weights import save_network
from egocast.training.loop import Objective


class Window(NamedTuple):
    features: dict[Modality, Tensor]
    """(window, features): one random clip of each segment."""
    present: Tensor
    """(window, modalities)."""
    labels: Tensor
    """(window, heads)."""


class MTCNObjective(Objective[Window]):
    def __init__(
        self,
        settings: MTCNSettings,
        heads: Heads,
        features: Sequence[Features],
        actions: Sequence[Sequence[Action]],
    ) -> None:
        super().__init__()
        widths = {
            name: track.clips.shape[-1] for video in features for name, track in video.items()
        }
        widths = dict(sorted(widths.items(), reverse=True))  # Video comes before audio.
        self.model = MTCN(MTCNSpec(settings=settings, heads=heads, feature_widths=widths))
        self.settings, self.heads, self.widths, self.features = settings, heads, widths, features
        self.labels = [heads.encode(video) for video in actions]
        self.segments = all_segments(actions)
        self.num_examples = len(self.segments)
        if settings.standardize:
            for name, projection in zip(widths, self.model.projections.values(), strict=True):
                assert isinstance(projection, Projection)
                projection.standardize([video[name] for video in features if name in video])

    def example(self, index: int, rng: np.random.Generator) -> Window:
        video, segment = self.segments[index]
        settings, labels = self.settings, self.labels[video]
        window = torch.from_numpy(
            context_windows(
                segment, len(labels) - 1, size=settings.window, position=settings.target
            )
        )
        features: dict[Modality, Tensor] = {}
        present = torch.zeros(settings.window, len(self.widths), dtype=torch.bool)
        for column, (name, width) in enumerate(self.widths.items()):
            track = self.features[video].get(name)
            if track is None or (column > 0 and rng.random() < settings.audio_dropout):
                features[name] = torch.zeros(settings.window, width)
            else:
                clips = torch.from_numpy(rng.integers(track.clips.shape[1], size=settings.window))
                features[name] = track.clips[window, clips]
                present[:, column] = track.present[window]
        return Window(features, present, labels[window])

    def forward(self, examples: Sequence[Window]) -> Tensor:
        device = self.model.summaries.device
        present = torch.stack([example.present for example in examples]).to(device)
        labels = torch.stack([example.labels for example in examples]).to(device)
        features = {
            name: torch.stack([example.features[name] for example in examples]).to(device).float()
            for name in self.widths
        }
        mixture = [(1.0, labels)]
        if alpha := self.settings.mixup:
            own = torch.distributions.Beta(alpha, alpha).sample().item()
            for column, (name, clips) in enumerate(features.items()):
                other = torch.where(present.roll(1, 0)[..., column, None], clips.roll(1, 0), clips)
                features[name] = own * clips + (1 - own) * other
            mixture = [(own, labels), (1 - own, labels.roll(1, 0))]

        projected = self.model.project(
            {name: clips[:, :, None] for name, clips in features.items()}
        )
        output = self.model(projected, present)
        target = self.heads.normalize(output.logits)
        tokens = self.heads.normalize(output.token_logits[:, :, :, 0])
        losses = [share * self._loss(target, tokens, present, truth) for share, truth in mixture]
        return torch.stack(losses).sum()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.model.spec, folder)

    def _loss(self, target: Tensor, tokens: Tensor, present: Tensor, labels: Tensor) -> Tensor:
        """Equation 5. The auxiliary loss is summed over the tokens that are present."""
        main = self.heads.log_probability(target, labels[:, self.settings.target])
        per_token = self.heads.log_probability(
            tokens, labels[:, None].expand(*tokens.shape[:3], -1)
        )
        auxiliary = (per_token * present.transpose(1, 2)).sum((1, 2))
        return -(self.settings.beta * main + (1 - self.settings.beta) * auxiliary).mean()
