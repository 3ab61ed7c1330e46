"""Taking, from frames in the order that they are shown, those on screen at given times."""

import heapq
import math
from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from egocast.media.clips import FrameRequest, Frames
from egocast.media.scaling import Scaler

# Tables and containers round their times, usually to a millisecond.
TOLERANCE_SECONDS = 0.001


class FramePicker:
    def __init__(self, request: FrameRequest) -> None:
        self.request, self.asked = request, 0
        self.waiting: list[tuple[float, int]] = []
        self.unfinished: dict[int, list[NDArray[np.uint8]]] = {}
        self.on_screen: av.VideoFrame | None = None
        self.scale = Scaler(request)
        self.ask(request.seconds)

    def ask(self, seconds: NDArray[np.float64]) -> None:
        """Ask for more (clips, frames), which are numbered on from the others."""
        for clip, times in enumerate(seconds.tolist(), start=self.asked):
            for time in times:
                heapq.heappush(self.waiting, (time, clip))
        self.asked += len(seconds)

    @property
    def next_seconds(self) -> float:
        return self.waiting[0][0] if self.waiting else math.inf

    def show(self, frame: av.VideoFrame, seconds: float) -> Iterator[Frames]:
        yield from self.answer(seconds - TOLERANCE_SECONDS)
        self.on_screen = frame

    def answer(self, until_seconds: float) -> Iterator[Frames]:
        """Answer the times before this one with the frame that is on screen."""
        if self.on_screen and self.next_seconds < until_seconds:
            yield from self.answer_with(self.scale(self.on_screen), until_seconds)

    def answer_with(self, pixels: NDArray[np.uint8], until_seconds: float) -> Iterator[Frames]:
        while self.next_seconds < until_seconds:
            _, clip = heapq.heappop(self.waiting)
            self.unfinished.setdefault(clip, []).append(pixels)
            if len(self.unfinished[clip]) == self.request.seconds.shape[1]:
                yield Frames(clip, np.stack(self.unfinished.pop(clip)))
