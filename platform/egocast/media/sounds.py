"""Copying sound, as it is decoded, into the clips that it overlaps."""

import math
from collections import deque
from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import NDArray

from egocast.media.clips import Sound, SoundRequest

# Sound is taken as continuous unless its timestamps jump by more than this.
SOUND_JUMP_SECONDS = 0.02


class SoundPicker:
    def __init__(self, request: SoundRequest, origin_seconds: float) -> None:
        self.request, self.origin_seconds, self.asked = request, origin_seconds, 0
        self.waiting: deque[tuple[int, int, int]] = deque()
        self.unfinished: dict[int, NDArray[np.float32]] = {}
        self.resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        self.position = 0
        self.ask(request.spans)

    def ask(self, spans: NDArray[np.float64]) -> None:
        """Ask for more clips, which start no earlier than the others and are numbered on."""
        bounds = np.round(spans * self.request.sample_rate).astype(np.int64)
        bounds[:, 1] = np.minimum(bounds[:, 1], bounds[:, 0] + self.request.samples)
        for clip in np.argsort(bounds[:, 0], kind="stable").tolist():
            self.waiting.append((int(bounds[clip, 0]), int(bounds[clip, 1]), self.asked + clip))
        self.asked += len(spans)

    @property
    def next_seconds(self) -> float:
        return self.waiting[0][0] / self.request.sample_rate if self.waiting else math.inf

    def hear(self, frame: av.AudioFrame) -> Iterator[Sound]:
        # Joined recordings can change their format midway, and a resampler takes only one.
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form not in self.resamplers:
            yield from self.flush()
            self.resamplers = {
                form: av.AudioResampler("flt", rate=self.request.sample_rate, threads=1)
            }
        for piece in self.resamplers[form].resample(frame):
            yield from self._copy(piece)

    def flush(self) -> Iterator[Sound]:
        """Take the sound that resampling has held back."""
        for resampler in self.resamplers.values():
            for piece in resampler.resample(None):
                yield from self._copy(piece)
        self.resamplers = {}

    def give_up(self, until_seconds: float) -> Iterator[Sound]:
        """Stop waiting for the clips that end by then. One with no sound at all is not yielded."""
        while self.waiting and self.waiting[0][1] / self.request.sample_rate <= until_seconds:
            _, _, clip = self.waiting.popleft()
            if clip in self.unfinished:
                yield Sound(clip, self.unfinished.pop(clip))

    def _copy(self, piece: av.AudioFrame) -> Iterator[Sound]:
        rate = self.request.sample_rate
        if piece.time is not None:
            stated = round((piece.time - self.origin_seconds) * rate)
            if self.position <= 0 or abs(stated - self.position) > SOUND_JUMP_SECONDS * rate:
                self.position = stated
        # FFmpeg's own mix would be louder the more channels there are, and knows only some layouts.
        samples = piece.to_ndarray().reshape(piece.samples, -1).mean(1)
        first, self.position = self.position, self.position + len(samples)
        for start, stop, clip in self.waiting:
            if start >= self.position:
                break
            low, high = max(start, first), min(stop, self.position)
            if low < high:
                if clip not in self.unfinished:
                    self.unfinished[clip] = np.zeros(self.request.samples, np.float32)
                heard = samples[low - first : high - first]
                self.unfinished[clip][low - start : high - start] = heard
        yield from self.give_up(self.position / rate)
