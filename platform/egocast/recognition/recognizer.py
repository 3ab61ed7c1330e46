"""A classifier and rescoring together, on a whole video or on what had been seen of it by then."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor

from egocast.core.actions import Action
from egocast.core.settings import Precision
from egocast.core.windows import context_windows, distinct_windows
from egocast.perception.features import Features
from egocast.recognition.action_lm import ActionLM, load_action_lm
from egocast.recognition.classifier import Classifier
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.rescoring import rescore
from egocast.recognition.retrieval import RetrievalRecognizer, RetrievalSpec
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.recognition.voting import VotingRecognizer, VotingSpec
from egocast.storage.weights import load_spec, load_weights

CLASSIFIER_SPEC: TypeAdapter[MTCNSpec | VotingSpec | RetrievalSpec] = TypeAdapter(
    MTCNSpec | VotingSpec | RetrievalSpec
)


def load_classifier(folder: Path, clips: Clips = "averaged") -> Classifier:
    match spec := load_spec(CLASSIFIER_SPEC, folder):
        case MTCNSpec():
            return load_weights(MTCN(spec, clips), folder)
        case VotingSpec():
            return load_weights(VotingRecognizer(spec), folder)
        case RetrievalSpec():
            return load_weights(RetrievalRecognizer(spec), folder)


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

    def recognize(self, features: Features, num_segments: int) -> Recognitions:
        scores, answers = self._answer(features, [range(num_segments)], num_segments)
        return Recognitions.from_scores(self.classifier.heads, scores, answers)

    def recognize_pasts(
        self, features: Features, views: Sequence[Sequence[int]], observed: int
    ) -> list[tuple[Action, ...]]:
        """Recognise the last `observed` segments of each view, as if it were the whole video."""
        _, answers = self._answer(features, views, observed)
        pairs = self.classifier.heads.decode(answers).split(
            [min(observed, len(view)) for view in views]
        )
        return [tuple(Action(*pair) for pair in past.tolist()) for past in pairs]

    def _answer(
        self, features: Features, views: Sequence[Sequence[int]], count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the scores and labels of the last `count` segments of each view."""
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
        own = scores[rows[:, place]]
        if language is None:
            return own, model.heads.best(own, 1)[0][:, 0]
        contexts, asked = distinct_windows(rows)
        beams = rescore(
            language,
            scores,
            torch.from_numpy(contexts),
            beams=self.rescoring.beams,
            precision=self.precision,
        )
        return own, beams.choose(self.rescoring.weight)[asked]
