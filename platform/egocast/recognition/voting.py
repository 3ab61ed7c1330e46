"""PALM's recogniser: a transformer over n segments, whose sliding windows vote (appendix B.2)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from egocast.core.actions import Labels
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision, Settings
from egocast.core.windows import Indices, distinct_windows
from egocast.perception.feature_table import FeatureTable
from egocast.perception.features import Features
from egocast.recognition.classifier import Classifier, WindowScores
from egocast.recognition.heads import Heads
from egocast.recognition.projection import Projection
from egocast.recognition.settings import VotingSettings
from egocast.recognition.transformer import Encoder
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick
from egocast.training.videos import VideoBounds

WINDOWS_PER_BATCH = 512


class VotingSpec(Settings):
    kind: Literal["voting"] = "voting"
    settings: VotingSettings
    heads: Heads
    feature_width: int


class VotingRecognizer(Classifier):
    draws: Tensor

    def __init__(self, spec: VotingSpec) -> None:
        super().__init__()
        self.spec, self.heads, settings = spec, spec.heads, spec.settings
        # The runs that hold a segment reach n - 1 segments to either side of it.
        self.window, self.target = 2 * settings.segments - 1, settings.segments - 1
        self.feature_widths = {"video": spec.feature_width}
        self.projection = Projection(spec.feature_width, settings.width, settings.input_dropout)
        self.positions = nn.Parameter(0.5 * torch.randn(settings.segments, settings.width))
        self.encoder = Encoder(settings)
        self.classifiers = nn.ModuleList(
            nn.Linear(settings.width, sum(spec.heads.sizes)) for _ in range(settings.segments)
        )
        # Every segment samples with the same draws, so its votes depend on its window alone.
        self.register_buffer("draws", torch.rand(2, settings.segments, settings.samples))

    def forward(self, segments: Tensor) -> Tensor:
        """Turn (batch, n, features) into (batch, n, classes) scores, with a head for each place."""
        encoded, _ = self.encoder(self.projection(segments) + self.positions)
        logits = [head(encoded[:, place]) for place, head in enumerate(self.classifiers)]
        return self.heads.normalize(torch.stack(logits, dim=1))

    @torch.inference_mode()
    def score(
        self, features: Features, windows: Indices, precision: Precision, report: Report = ignore
    ) -> WindowScores:
        length = self.spec.settings.segments
        segments = features["video"].clips.mean(1).to(self.draws.device)
        scores = []
        for start in range(0, len(windows), WINDOWS_PER_BATCH):
            batch = windows[start : start + WINDOWS_PER_BATCH]
            runs, rows = distinct_windows(
                np.lib.stride_tricks.sliding_window_view(batch, length, 1)
            )
            own = self(segments[runs])[torch.from_numpy(rows), torch.arange(length).flip(0)].exp()
            heads = zip(own.split(self.heads.sizes, -1), self.draws, strict=True)
            scores.append(
                torch.cat(
                    [_vote(*head) if length > 1 else head[0][:, 0] for head in heads], -1
                ).log()
            )
            report(Update(advance=len(batch)))
        return WindowScores(torch.cat(scores).cpu())


def _vote(probabilities: Tensor, draws: Tensor) -> Tensor:
    """Sample (segments, runs, classes) at (runs, samples) draws, and return each class's share."""
    cumulative = probabilities.cumsum(-1)
    samples = torch.searchsorted(cumulative, draws * cumulative[..., -1:]).flatten(1)
    # The mean probability is worth one vote, which breaks ties and rules no class out.
    votes = probabilities.mean(1).scatter_add(
        1, samples, torch.ones_like(samples, dtype=torch.float)
    )
    return votes / votes.sum(1, keepdim=True)


class VotingObjective(Objective):
    labels: Tensor

    def __init__(
        self, settings: VotingSettings, heads: Heads, features: Sequence[Features], actions: Labels
    ) -> None:
        super().__init__()
        tracks = [video["video"] for video in features]
        self.table = FeatureTable(tracks, list(map(len, actions)))
        self.videos = VideoBounds(actions)
        self.model = VotingRecognizer(
            VotingSpec(settings=settings, heads=heads, feature_width=self.table.width)
        )
        self.model.projection.standardize(tracks)
        self.register_buffer("labels", heads.encode([each for video in actions for each in video]))
        self.num_examples, self.num_chances = len(self.labels), 1
        self.is_replayable = self.table.is_resident

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        length = self.model.spec.settings.segments
        runs, _ = self.videos(indices, size=length, position=pick(chances[:, 0], length))
        scores = self.model(self.table.read(runs).mean(2))
        return -self.model.heads.log_probability(scores, self.labels[runs]).sum(1).mean()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.model.spec, folder)
