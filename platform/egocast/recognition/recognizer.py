"""A classifier and rescoring together, on a whole video or on what had been seen of it by then."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from egocast.core.settings import Precision
from egocast.core.windows import context_windows, distinct_windows
from egocast.perception.features import Features
from egocast.recognition.action_lm import ActionLM
from egocast.recognition.classifier import Classifier
from egocast.recognition.loading import load_action_lm, load_classifier
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import fuse, rescore
from egocast.recognition.settings import Clips, RescoringSettings


@dataclass(frozen=True)
class Recognizer:
    classifier: Classifier
    action_lm: ActionLM | None
    rescoring: RescoringSettings
    precision: Precision

    @classmethod
    def load(
        cls,
        classifier: Path,
        action_lm: Path | None,
        rescoring: RescoringSettings,
        precision: Precision,
        clips: Clips = "averaged",
    ) -> "Recognizer":
        return cls(
            load_classifier(classifier, clips),
            load_action_lm(action_lm) if action_lm else None,
            rescoring,
            precision,
        )

    @property
    def reach(self) -> int:
        """How many earlier segments can sway a recognition."""
        return self.classifier.target + (self.action_lm.spec.target if self.action_lm else 0)

    def recognize(self, features: Features, num_segments: int) -> Recognitions:
        return self.recognize_pasts(features, [range(num_segments)], num_segments)[0]

    def recognize_pasts(
        self, features: Features, views: Sequence[Sequence[int]], count: int
    ) -> list[Recognitions]:
        """Recognise the last `count` segments of each view, as if it were the whole video."""
        model, language = self.classifier, self.action_lm
        size, place = (language.spec.window, language.spec.target) if language else (1, 0)
        needed = []
        for view in views:
            last = len(view) - 1
            neighbours = context_windows(range(len(view))[-count:], last, size=size, position=place)
            needed.append(
                np.asarray(view)[
                    context_windows(neighbours, last, size=model.window, position=model.target)
                ]
            )
        # Views mostly overlap, and each window that they share is scored once.
        windows, rows = distinct_windows(np.concatenate(needed))
        scores = model.score(features, windows, self.precision).scores
        distinct, asked = distinct_windows(rows)
        contexts, candidates = torch.from_numpy(distinct), None
        if language:
            candidates = rescore(language, scores, contexts, self.rescoring, self.precision)
        recognitions = fuse(model.heads, scores[contexts[:, place]], candidates, self.rescoring)
        sizes = [min(count, len(view)) for view in views]
        return [recognitions[own] for own in torch.from_numpy(asked).split(sizes)]
