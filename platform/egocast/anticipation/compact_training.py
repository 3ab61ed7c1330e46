"""The compact forecaster's training examples and loss."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from egocast.anticipation.compact import CompactModel, CompactSpec, from_percentages
from egocast.core.actions import Labels
from egocast.perception.feature_table import FeatureTable
from egocast.perception.features import Track
from egocast.recognition.copying import sure_beliefs
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick
from egocast.training.videos import VideoBounds

# These shares of the runs start from true labels, and from fewer actions than a whole past.
SURE_SHARE = 0.25
SHORT_SHARE = 0.25


class CompactObjective(Objective):
    """Each example is a run of P + Z actions, every one of which is predicted from those before.

    An epoch has as many runs as it takes to cover the videos once.
    """

    labels: Tensor
    recognitions: Tensor | None

    def __init__(
        self,
        spec: CompactSpec,
        actions: Labels,
        recognitions: Tensor | None = None,
        features: Sequence[Track] = (),
    ) -> None:
        """`recognitions` are a recogniser's (segments, classes) percentages for these videos."""
        super().__init__()
        self.table = FeatureTable(features, list(map(len, actions))) if features else None
        learned = {
            "feature_width": self.table and self.table.width,
            "learned_from_recognitions": recognitions is not None,
        }
        self.spec = spec.model_copy(update=learned)
        self.model, self.videos = CompactModel(self.spec), VideoBounds(actions)
        self.register_buffer("labels", torch.tensor([each for video in actions for each in video]))
        self.register_buffer("recognitions", recognitions)
        self.model.head.start_from(self.labels)
        if self.model.projection is not None:
            self.model.projection.standardize(features)
        self.span = spec.observed + spec.length
        self.num_examples = max(spec.settings.batch_size, len(self.labels) // self.span)
        self.num_chances, self.is_replayable = 5, self.table is None or self.table.is_resident

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        within, back, sure, short, observed = chances.T
        covered = ((indices + within.double()) * (len(self.labels) / self.num_examples)).long()
        covered = covered.clamp(max=len(self.labels) - 1)
        starts = torch.maximum(covered - pick(back, self.span), self.videos.first[covered])
        rows, is_real = self.videos(starts, size=self.span, position=0)
        rows, following, is_real = rows[:, :-1], self.labels[rows[:, 1:]], is_real[:, 1:]

        beliefs = sure_beliefs(self.labels[rows], self.model.sizes)
        recognized = torch.zeros_like(is_real)
        if self.recognitions is not None:
            whole = self.spec.observed
            observed = torch.where(short < SHORT_SHARE, 1 + pick(observed, whole), whole)
            places = torch.arange(self.span - 1, device=rows.device)
            recognized = places < (observed * (sure >= SURE_SHARE))[:, None]
            guessed = from_percentages(self.recognitions[rows], self.model.sizes)
            if self.spec.settings.sees == "labels":
                likeliest = [part.argmax(-1) for part in guessed.split(self.model.sizes, -1)]
                guessed = sure_beliefs(torch.stack(likeliest, -1), self.model.sizes)
            beliefs = torch.where(recognized[..., None], guessed, beliefs)
        features = self.table.read(rows).mean(2) if self.table else None
        each = self.model(self.model.read(beliefs, recognized, features), beliefs, following)
        return -torch.mean(each * is_real)

    def save(self, folder: Path) -> None:
        save_network(self.model, self.spec, folder)
