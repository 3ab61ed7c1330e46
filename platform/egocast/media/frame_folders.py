"""A folder of numbered pictures that stands for a video."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from egocast.core.errors import VideoError
from egocast.datasets.videos import NUMBERED_FRAME
from egocast.media.clips import FrameRequest, Frames, upright_pixels
from egocast.media.probe import VideoInfo, open_video

RECENT_FRAMES = 256


def probe_frames(folder: Path, frame_rate: float) -> VideoInfo:
    duration = round(max(_numbered(folder)) / frame_rate, 3)
    return VideoInfo(
        origin_seconds=0, duration_seconds=duration, has_sound=False, frame_rate=frame_rate
    )


def sample_frames(folder: Path, frame_rate: float, request: FrameRequest) -> Iterator[Frames]:
    """Yield each clip. The frame at a time is numbered time × rate, as EPIC-KITCHENS counts."""
    names, reformatter = _numbered(folder), VideoReformatter()

    @lru_cache(RECENT_FRAMES)
    def read(number: int) -> NDArray[np.uint8]:
        if number not in names:
            raise VideoError(
                f"{folder} has no frame {number}; extract every frame, {frame_rate:g} a second."
            )
        with open_video(folder / names[number]) as (container, track):
            return upright_pixels(next(container.decode(track)), request, reformatter)

    numbers = np.floor(request.seconds * frame_rate + 1e-6).clip(0 if 0 in names else 1).astype(int)
    for clip, frames in enumerate(numbers.tolist()):
        yield Frames(clip, np.stack([read(number) for number in frames]))


def _numbered(folder: Path) -> dict[int, str]:
    matches = map(NUMBERED_FRAME.fullmatch, os.listdir(folder))
    return {int(match[1]): match[0] for match in matches if match}
