"""Taking, from frames as they are decoded, those on screen at given times."""

import heapq
from collections.abc import Iterator

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from egocast.media.clips import FrameRequest, Frames, upright_pixels

# Tables and containers round their times, usually to a millisecond.
TOLERANCE_SECONDS = 0.001
LONGEST_STEP_BACK_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 600


class FrameClock:
    """Tells when each of a track's frames comes on screen, counting from the first."""

    def __init__(self, track: av.VideoStream, start_seconds: float = 0) -> None:
        self.end_seconds, self.frame_seconds = start_seconds, 1 / float(track.guessed_rate or 30)
        self.origin_seconds: float | None = None
        # AVI stores no timestamps, and those made up for it ignore these codecs' frame order.
        self.is_timed = track.container.format.name != "avi" or track.name not in ("h264", "hevc")

    def __call__(self, frame: av.VideoFrame) -> float:
        seconds, length = self.end_seconds, 0.0
        if self.origin_seconds is None:
            self.origin_seconds = (frame.time or 0) - seconds
        if self.is_timed and frame.pts is not None:
            seconds = frame.time - self.origin_seconds
            length = float(frame.duration * (frame.time_base or 0))
        self.end_seconds = seconds + (length or self.frame_seconds)
        return seconds

    def follow_on(self, frame: av.VideoFrame, end_seconds: float) -> float:
        """Like a call, but timestamps that start afresh, as a restarted camera's do, follow on."""
        jump = self(frame) - end_seconds
        if -LONGEST_STEP_BACK_SECONDS < jump < LONGEST_PAUSE_SECONDS:
            return end_seconds + jump
        self.origin_seconds = (self.origin_seconds or 0) + jump
        self.end_seconds -= jump
        return end_seconds


class FramePicker:
    def __init__(self, request: FrameRequest) -> None:
        self.request, self.asked = request, 0
        self.waiting: list[tuple[float, int]] = []
        self.unfinished: dict[int, list[NDArray[np.uint8]]] = {}
        self.on_screen: av.VideoFrame | None = None
        self.reformatter = VideoReformatter()
        self.ask(request.seconds)

    def ask(self, seconds: NDArray[np.float64]) -> None:
        """Ask for more (clips, frames), which are numbered on from the others."""
        for clip, times in enumerate(seconds.tolist(), start=self.asked):
            for time in times:
                heapq.heappush(self.waiting, (time, clip))
        self.asked += len(seconds)

    def show(self, frame: av.VideoFrame, seconds: float) -> Iterator[Frames]:
        yield from self.answer(seconds - TOLERANCE_SECONDS)
        self.on_screen = frame

    def answer(self, until_seconds: float) -> Iterator[Frames]:
        """Answer the times before this one with the frame that is on screen."""
        pixels = None
        while self.on_screen and self.waiting and self.waiting[0][0] < until_seconds:
            if pixels is None:
                pixels = upright_pixels(self.on_screen, self.request, self.reformatter)
            _, clip = heapq.heappop(self.waiting)
            self.unfinished.setdefault(clip, []).append(pixels)
            if len(self.unfinished[clip]) == self.request.seconds.shape[1]:
                yield Frames(clip, np.stack(self.unfinished.pop(clip)))
