"""What can be asked of a video, and the clips that answer it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FrameRequest:
    seconds: NDArray[np.float64]
    """(clips, frames): the time of each frame, rising within a clip."""
    height: int
    width: int
    keep_shape: bool = False
    """Fit frames within the size instead of stretching them to it."""


@dataclass(frozen=True)
class SoundRequest:
    spans: NDArray[np.float64]
    """(clips, 2): the start and stop of each clip."""
    sample_rate: int
    samples: int
    """The length of every clip. A shorter span is followed by silence."""


@dataclass(frozen=True)
class Frames:
    clip: int
    pixels: NDArray[np.uint8]
    """(frames, height, width, rgb), upright."""


@dataclass(frozen=True)
class Sound:
    clip: int
    samples: NDArray[np.float32]
    """(samples,), mono."""
