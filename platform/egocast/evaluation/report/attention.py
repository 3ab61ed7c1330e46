"""Where MTCN looked among the neighbouring actions, as in its Figure 4."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Action
from egocast.evaluation.report.frames import Moment


class Neighbour(NamedTuple):
    moment: Moment
    action: Action
    """The true one, or without labels the recognised one."""
    weights: Sequence[float]
    """For each modality."""


class Window(NamedTuple):
    neighbours: Sequence[Neighbour]
    recognized: Action


@dataclass(frozen=True)
class Attention:
    tokens: Sequence[str]
    modalities: Sequence[str]
    target: int
    mean: NDArray[np.float32]
    """(tokens, modalities, window), over all segments."""
    windows: Sequence[Window]
    """Examples, by the last token."""

    @classmethod
    def summarize(
        cls,
        weights: NDArray[np.float32],
        modalities: str,
        target: int,
        windows: Sequence[Window],
    ) -> "Attention":
        """`modalities` is the job's setting, but the data may have no sound."""
        _, tokens, present, _ = weights.shape
        return cls(
            ("verb", "noun") if tokens == 2 else ("action",),
            ("video", "audio")[:present] if modalities == "both" else (modalities,),
            target,
            weights.mean(0),
            windows,
        )
