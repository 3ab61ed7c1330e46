"""What can be asked of a video, and the clips that answer it."""

from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import VideoReformatter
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


def upright_pixels(
    frame: av.VideoFrame, request: FrameRequest, reformatter: VideoReformatter
) -> NDArray[np.uint8]:
    """Scale a frame to the requested size, and turn it as a player would."""
    quarter_turns = round(frame.rotation / 90)
    size = (request.height, request.width) if quarter_turns % 2 else (request.width, request.height)
    if request.keep_shape:
        scale = min(1, size[0] / frame.width, size[1] / frame.height)
        size = (round(scale * frame.width), round(scale * frame.height))
    scaled = reformatter.reformat(frame, *size, "rgb24", interpolation="AREA")
    return np.rot90(np.asarray(scaled.to_ndarray(), dtype=np.uint8), quarter_turns)
