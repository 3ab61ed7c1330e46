"""The stages that take in recognitions and forecasts made elsewhere."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch.nn import functional

from egocast.core.actions import Taxonomy
from egocast.evaluation.inputs import Recognition
from egocast.recognition.recognitions import Recognitions
from egocast.stages.forecasting import save_forecasts
from egocast.stages.stage import Work, stage


@stage("recognitions", version=1)
def import_recognitions(work: Work, *, rows: Sequence[Recognition], taxonomy: Taxonomy) -> None:
    actions, scores = map(torch.tensor, zip(*rows, strict=True))
    verbs = functional.one_hot(actions[:, 0], len(taxonomy.verbs)).float()
    nouns = functional.one_hot(actions[:, 1], len(taxonomy.nouns)).float()
    Recognitions(verbs, nouns, actions[:, None], scores[:, None]).save(work.folder)


class GivenForecasts:
    """They enter an identity by their content."""

    def __init__(self, answers: NDArray[Any]) -> None:
        self.answers = answers
        self.identity = (answers.shape, hashlib.sha256(answers.tobytes()).hexdigest())


@stage("forecasts", version=1)
def import_forecasts(work: Work, *, given: GivenForecasts) -> None:
    save_forecasts({"given": given.answers}, work.folder)
