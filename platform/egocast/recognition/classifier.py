"""What MTCN and PALM's recognisers have in common, which makes them interchangeable."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from egocast.core.progress import Report, ignore
from egocast.core.settings import Precision
from egocast.core.windows import Indices
from egocast.perception.features import Features, Modality
from egocast.recognition.heads import Heads


class WindowScores(NamedTuple):
    scores: Tensor
    """(windows, classes) log-probabilities."""
    attention: Tensor | None = None
    """(windows, heads, modalities, window)."""


class Classifier(nn.Module, ABC):
    """Scores the segment at place `target` of a window of `window` segments."""

    heads: Heads
    window: int
    target: int
    feature_widths: dict[Modality, int]

    @abstractmethod
    def score(
        self, features: Features, windows: Indices, precision: Precision, report: Report = ignore
    ) -> WindowScores:
        """Score each of (windows, window) segment numbers, by those segments alone."""
