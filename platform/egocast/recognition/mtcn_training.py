"""MTCN's training examples and loss."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from egocast.core.actions import Labels
from egocast.perception.feature_table import feature_tables
from egocast.perception.features import Features
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.settings import MTCNSettings
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick
from egocast.training.videos import VideoBounds


class MTCNObjective(Objective):
    labels: Tensor
    mixup: Tensor

    def __init__(
        self, settings: MTCNSettings, heads: Heads, features: Sequence[Features], actions: Labels
    ) -> None:
        super().__init__()
        self.settings, self.heads, self.videos = settings, heads, VideoBounds(actions)
        self.tables = feature_tables(features, list(map(len, actions)))
        widths = {name: table.width for name, table in self.tables.items()}
        self.model = MTCN(MTCNSpec(settings=settings, heads=heads, feature_widths=widths))
        self.register_buffer("labels", heads.encode([each for video in actions for each in video]))
        self.register_buffer("mixup", torch.tensor(settings.mixup))
        self.num_examples, self.num_chances = len(self.labels), 3 + len(widths) * settings.window
        self.is_replayable = all(table.is_resident for table in self.tables.values())
        if settings.standardize:
            self.model.projections.standardize(features)

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        settings = self.settings
        silence, cut, ahead = chances[:, :3].T
        later = settings.window - 1 - settings.target
        rows, _ = self.videos(
            indices,
            size=settings.window,
            position=settings.target,
            ahead=torch.where(cut < settings.cut_short, pick(ahead, later), later),
        )
        rows = torch.where(cut[:, None] >= 1 - settings.alone, indices[:, None], rows)
        clip_chances = chances[:, 3:].split(settings.window, 1)
        features = {
            name: table.read(rows, pick(own, table.num_clips))
            for (name, table), own in zip(self.tables.items(), clip_chances, strict=True)
        }
        present = torch.stack([table.present[rows] for table in self.tables.values()], -1)
        present[..., 1:] &= (silence >= settings.audio_dropout)[:, None, None]

        labels = self.labels[rows]
        mixture: list[tuple[Tensor | float, Tensor]] = [(1.0, labels)]
        if settings.mixup:
            own = torch.distributions.Beta(self.mixup, self.mixup, validate_args=False).sample()
            for column, (name, clips) in enumerate(features.items()):
                other = torch.where(present.roll(1, 0)[..., column, None], clips.roll(1, 0), clips)
                features[name] = own * clips + (1 - own) * other
            mixture = [(own, labels), (1 - own, labels.roll(1, 0))]

        projected = self.model.project({name: each[:, :, None] for name, each in features.items()})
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
