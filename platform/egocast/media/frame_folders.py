"""A folder of numbered pictures that stands for a video."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from egocast.core.errors import VideoError
from egocast.core.locations import Location
from egocast.datasets.videos import NUMBERED_FRAME
from egocast.media.clips import FrameRequest, Frames
from egocast.media.pictures import FramePicker
from egocast.media.probe import VideoInfo, open_video
from egocast.media.scaling import Scaler

FRAMES_AT_ONCE = 64


def probe_frames(folder: Location, frame_rate: float) -> VideoInfo:
    duration = round(max(_numbered(folder)) / frame_rate, 3)
    return VideoInfo(
        origin_seconds=0, duration_seconds=duration, has_sound=False, frame_rate=frame_rate
    )


def sample_frames(
    folder: Location, frame_rate: float, request: FrameRequest, threads: int
) -> Iterator[Frames]:
    """Yield each clip. The frame at a time is numbered time × rate, as EPIC-KITCHENS counts."""
    names = _numbered(folder)

    def read(number: int) -> NDArray[np.uint8]:
        if number not in names:
            raise VideoError(
                f"{folder} has no frame {number}; extract every frame, {frame_rate:g} a second."
            )
        with open_video(folder / names[number]) as (container, track):
            return Scaler(request)(next(container.decode(track)))

    numbers = np.floor(request.seconds * frame_rate + 1e-6).clip(0 if 0 in names else 1)
    pictures = FramePicker(replace(request, seconds=numbers))
    wanted = np.unique(numbers).astype(int).tolist()
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(wanted), FRAMES_AT_ONCE):
            some = wanted[first : first + FRAMES_AT_ONCE]
            for number, pixels in zip(some, pool.map(read, some), strict=True):
                yield from pictures.answer_with(pixels, number + 1)


def _numbered(folder: Location) -> dict[int, str]:
    matches = (NUMBERED_FRAME.fullmatch(path.name) for path in folder.iterdir())
    return {int(match[1]): match[0] for match in matches if match}
