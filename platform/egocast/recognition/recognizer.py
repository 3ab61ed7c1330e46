"""MTCN and rescoring together, on a whole video or on what had been seen of it by then."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from egocast.core.actions import Action
from egocast.core.settings import Precision
from egocast.core.windows import Indices, context_windows
from egocast.perception.features import Features
from egocast.recognition.action_lm import ActionLM, load_action_lm
from egocast.recognition.mtcn import MTCN
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import rescore
from egocast.recognition.scoring import score_windows
from egocast.recognition.settings import RescoringSettings


@dataclass(frozen=True)
class Recognizer:
    mtcn: MTCN
    action_lm: ActionLM | None
    rescoring: RescoringSettings
    precision: Precision

    @classmethod
    def load(
        cls, mtcn: Path, action_lm: Path | None, rescoring: RescoringSettings, precision: Precision
    ) -> "Recognizer":
        return cls(
            MTCN.load(mtcn), load_action_lm(action_lm) if action_lm else None, rescoring, precision
        )

    def recognize(self, features: Features, num_segments: int) -> Recognitions:
        targets = np.arange(num_segments)
        scores, answers = self._answer(features, targets, np.full_like(targets, num_segments - 1))
        return Recognitions.from_scores(self.mtcn.spec.heads, scores, answers)

    def recognize_pasts(
        self, features: Features, pasts: Sequence[slice]
    ) -> list[tuple[Action, ...]]:
        """Recognise each run of segments as if the video ended with it."""
        lengths = [past.stop - past.start for past in pasts]
        targets = np.concatenate([np.arange(past.start, past.stop) for past in pasts])
        last = np.repeat([past.stop - 1 for past in pasts], lengths)
        _, answers = self._answer(features, targets, last)
        pairs = self.mtcn.spec.heads.decode(answers).split(lengths)
        return [tuple(Action(*pair) for pair in past.tolist()) for past in pairs]

    def _answer(self, features: Features, targets: Indices, last: Indices) -> tuple[Tensor, Tensor]:
        """Return the scores and label of each target, seeing nothing after its `last` segment."""
        size, place = self.mtcn.spec.settings.window, self.mtcn.spec.settings.target
        neighbours = context_windows(targets, last, size=size, position=place)
        windows, rows = _distinct(
            context_windows(neighbours, last[:, None], size=size, position=place)
        )
        scores = score_windows(self.mtcn, features, windows, self.precision).scores
        own = scores[rows[:, place]]
        if self.action_lm is None:
            return own, self.mtcn.spec.heads.best(own, 1)[0][:, 0]
        contexts, asked = _distinct(rows)
        beams = rescore(
            self.action_lm,
            scores,
            torch.from_numpy(contexts),
            beams=self.rescoring.beams,
            precision=self.precision,
        )
        return own, beams.choose(self.rescoring.weight)[asked]


def _distinct(windows: Indices) -> tuple[Indices, Indices]:
    """Return the distinct windows of (..., window), and which of them each one is."""
    distinct, rows = np.unique(windows.reshape(-1, windows.shape[-1]), axis=0, return_inverse=True)
    return distinct, rows.reshape(windows.shape[:-1])
