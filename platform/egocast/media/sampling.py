"""One pass over a video that takes frames and sound by time."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from egocast.core.errors import VideoError
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest, upright_pixels
from egocast.media.frame_folders import sample_frames
from egocast.media.probe import OVERRUN_SECONDS, VideoInfo, open_video

# Tables and containers round their times, usually to a millisecond.
TOLERANCE_SECONDS = 0.001
# Sound is taken as continuous unless its timestamps jump by more than this.
SOUND_JUMP_SECONDS = 0.02


def sample(
    path: Path, info: VideoInfo, frames: FrameRequest | None, sound: SoundRequest | None
) -> Iterator[Frames | Sound]:
    """Yield each clip as soon as it is whole, holding no more than the unfinished ones.

    A clip of sound that lies wholly outside the sound track is not yielded.
    """
    if frames and info.frame_rate:
        yield from sample_frames(path, info.frame_rate, frames)
        return
    with open_video(path) as (container, track):
        track.thread_type = "AUTO"
        samplers: dict[av.stream.Stream, _FrameSampler | _SoundSampler] = {}
        if frames:
            samplers[track] = _FrameSampler(frames, info, path, track)
        if sound and info.has_sound:
            audible = next(track for track in container.streams.audio if track.codec_context)
            samplers[audible] = _SoundSampler(sound, info)
        for packet in container.demux(*samplers):
            if not any(sampler.waiting for sampler in samplers.values()):
                break
            sampler = samplers[packet.stream]
            if sampler.waiting:
                yield from sampler.feed(packet)
        for sampler in samplers.values():
            yield from sampler.finish()


class _FrameSampler:
    """Answers each time with the frame that is on screen then."""

    def __init__(
        self, request: FrameRequest, info: VideoInfo, path: Path, track: av.VideoStream
    ) -> None:
        self.request, self.info, self.path = request, info, path
        times, per_clip = request.seconds.ravel(), request.seconds.shape[1]
        self.waiting = deque(
            (float(times[at]), int(at) // per_clip) for at in np.argsort(times, kind="stable")
        )
        self.unfinished: dict[int, list[NDArray[np.uint8]]] = {}
        self.on_screen: av.VideoFrame | None = None
        self.reformatter = VideoReformatter()
        self.end_seconds, self.frame_seconds = 0.0, 1 / float(track.guessed_rate or 30)
        # AVI stores no timestamps, and those made up for it ignore these codecs' frame order.
        self.is_timed = track.container.format.name != "avi" or track.name not in ("h264", "hevc")

    def feed(self, packet: "av.Packet[Any]") -> Iterator[Frames]:
        for frame in packet.decode():
            assert isinstance(frame, av.VideoFrame)
            is_timed = self.is_timed and frame.pts is not None
            seconds = frame.time - self.info.origin_seconds if is_timed else self.end_seconds
            yield from self._answer(seconds - TOLERANCE_SECONDS)
            self.on_screen = frame
            length = float(frame.duration * (frame.time_base or 0)) if is_timed else 0
            self.end_seconds = seconds + (length or self.frame_seconds)

    def finish(self) -> Iterator[Frames]:
        yield from self._answer(self.end_seconds + OVERRUN_SECONDS)
        if self.waiting:
            raise VideoError(
                f"{self.path} is damaged: its frames end at {self.end_seconds:.2f} s, "
                f"though it claims {self.info.duration_seconds:.2f} s."
            )

    def _answer(self, until_seconds: float) -> Iterator[Frames]:
        pixels = None
        while self.on_screen and self.waiting and self.waiting[0][0] < until_seconds:
            if pixels is None:
                pixels = upright_pixels(self.on_screen, self.request, self.reformatter)
            _, clip = self.waiting.popleft()
            self.unfinished.setdefault(clip, []).append(pixels)
            if len(self.unfinished[clip]) == self.request.seconds.shape[1]:
                yield Frames(clip, np.stack(self.unfinished.pop(clip)))


class _SoundSampler:
    """Copies each decoded piece of sound into the clips that it overlaps."""

    def __init__(self, request: SoundRequest, info: VideoInfo) -> None:
        self.request, self.info = request, info
        bounds = np.round(request.spans * request.sample_rate).astype(np.int64)
        bounds[:, 1] = np.minimum(bounds[:, 1], bounds[:, 0] + request.samples)
        self.waiting = deque(
            (int(bounds[clip, 0]), int(bounds[clip, 1]), int(clip))
            for clip in np.argsort(bounds[:, 0], kind="stable")
        )
        self.unfinished: dict[int, NDArray[np.float32]] = {}
        self.resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        self.position = 0

    def feed(self, packet: "av.Packet[Any]") -> Iterator[Sound]:
        for frame in packet.decode():
            assert isinstance(frame, av.AudioFrame)
            # Joined recordings can change their format midway, and a resampler takes only one.
            form = (frame.format.name, frame.layout.name, frame.sample_rate)
            if form not in self.resamplers:
                yield from self._flush()
                self.resamplers = {form: av.AudioResampler("flt", "mono", self.request.sample_rate)}
            for piece in self.resamplers[form].resample(frame):
                yield from self._copy(piece)

    def finish(self) -> Iterator[Sound]:
        yield from self._flush()
        yield from (Sound(clip, samples) for clip, samples in self.unfinished.items())

    def _flush(self) -> Iterator[Sound]:
        for resampler in self.resamplers.values():
            for piece in resampler.resample(None):
                yield from self._copy(piece)

    def _copy(self, piece: av.AudioFrame) -> Iterator[Sound]:
        rate = self.request.sample_rate
        if piece.time is not None:
            stated = round((piece.time - self.info.origin_seconds) * rate)
            if self.position <= 0 or abs(stated - self.position) > SOUND_JUMP_SECONDS * rate:
                self.position = stated
        samples = piece.to_ndarray()[0]
        first, self.position = self.position, self.position + len(samples)
        for start, stop, clip in self.waiting:
            if start >= self.position:
                break
            low, high = max(start, first), min(stop, self.position)
            if low < high:
                if clip not in self.unfinished:
                    self.unfinished[clip] = np.zeros(self.request.samples, np.float32)
                self.unfinished[clip][low - start : high - start] = samples[
                    low - first : high - first
                ]
        while self.waiting and self.waiting[0][1] <= self.position:
            _, _, clip = self.waiting.popleft()
            if clip in self.unfinished:
                yield Sound(clip, self.unfinished.pop(clip))
