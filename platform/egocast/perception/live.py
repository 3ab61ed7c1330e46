"""The grid's features of a video that is still arriving."""

import math
from collections.abc import Callable

import av
import numpy as np
import torch

from egocast.core.errors import VideoError
from egocast.core.locations import Location
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest
from egocast.media.clock import FrameClock
from egocast.media.pictures import FramePicker
from egocast.media.pipe import Pipe
from egocast.media.probe import open_video, sound_track
from egocast.media.remote import PASS_BYTES
from egocast.media.sounds import SoundPicker
from egocast.perception.extraction import Extractor
from egocast.perception.features import Features, Track

# Rows are always encoded in the same groups, so the size of the pieces cannot sway them.
ROWS_PER_STEP = 2
# Sound that lags this far behind the picture is taken to be missing.
SOUND_WAIT_SECONDS = 3
SOUND_LEAD_SECONDS = 60


class LiveFeatures:
    """Decodes pieces in turn, and passes on each step's rows as soon as they are complete."""

    def __init__(self, extractor: Extractor, deliver: Callable[[Features], None]) -> None:
        self.extractor, self.deliver, self.grid = extractor, deliver, extractor.grid
        frames, sound = self._requests(range(0))
        self.pictures, self.sounds = FramePicker(frames), SoundPicker(sound, 0) if sound else None
        self.clips: dict[type, dict[int, Frames | Sound]] = {Frames: {}, Sound: {}}
        self.delivered, self.seconds = 0, 0.0

    def decode(self, source: Location | Pipe, name: str | None = None) -> None:
        """Take a whole video, which follows on from the one before."""
        with open_video(source, name, block_bytes=PASS_BYTES) as (container, track):
            audible = sound_track(container) if self.sounds else None
            clock, early = FrameClock(track, self.seconds), list[av.AudioFrame]()
            for frame in container.decode(track, *filter(None, [audible])):
                if isinstance(frame, av.AudioFrame):
                    early.append(frame)
                elif isinstance(frame, av.VideoFrame):
                    seconds = clock.follow_on(frame, self.seconds)
                    self._ask(seconds)
                    self._keep(*self.pictures.show(frame, seconds))
                    self.seconds = clock.end_seconds
                # Sound has no time until the first frame says where time starts.
                while early and self.sounds and clock.origin_seconds is not None:
                    self.sounds.origin_seconds = clock.origin_seconds
                    heard = (early[0].time or 0) - clock.origin_seconds
                    self._ask(min(heard, self.seconds + SOUND_LEAD_SECONDS))
                    self._keep(*self.sounds.hear(early.pop(0)))
                self._step(SOUND_WAIT_SECONDS if audible else 0)
            if clock.origin_seconds is None:
                raise VideoError("The stream holds no frame that can be read.")
            self._keep(*self.sounds.flush() if self.sounds else ())

    def finish(self) -> None:
        self._keep(*self.pictures.answer(self.seconds))
        self._step(-math.inf)
        stop = min(self.grid.count(self.seconds), self.delivered + len(self.clips[Frames]))
        if rest := range(self.delivered, stop):
            self._encode(rest)

    def _requests(self, rows: range) -> tuple[FrameRequest, SoundRequest | None]:
        """With no video model, frames are still what tells the time."""
        frames, sound = self.extractor.grid_requests(dict.fromkeys(self.extractor.models, rows))
        return frames or FrameRequest(self.grid.seconds(rows)[:, None], 16, 16), sound

    def _ask(self, seconds: float) -> None:
        ahead = seconds + self.extractor.settings.clip_seconds + 1
        if rows := range(self.pictures.asked, self.grid.count(ahead)):
            frames, sound = self._requests(rows)
            self.pictures.ask(frames.seconds)
            if self.sounds and sound:
                self.sounds.ask(sound.spans)

    def _keep(self, *clips: Frames | Sound) -> None:
        for clip in clips:
            self.clips[type(clip)][clip.clip] = clip

    def _step(self, patience_seconds: float) -> None:
        if self.sounds:
            self._keep(*self.sounds.give_up(self.seconds - patience_seconds))
        while (last := self.delivered + ROWS_PER_STEP - 1) in self.clips[Frames]:
            if self.sounds and self.sounds.waiting and self.sounds.waiting[0][2] <= last:
                return
            self._encode(range(self.delivered, last + 1))

    def _encode(self, rows: range) -> None:
        features: Features = {}
        pictures, sounds = (
            [self.clips[kind].pop(row, None) for row in rows] for kind in (Frames, Sound)
        )
        if "video" in self.extractor.models:
            pixels = np.stack([each.pixels for each in pictures if isinstance(each, Frames)])
            features["video"] = Track(
                self.extractor.video(pixels)[:, None],
                torch.ones(len(rows), dtype=torch.bool),
                self.extractor.window_seconds("video"),
            )
        if self.sounds:
            present = torch.tensor([each is not None for each in sounds])
            vectors = torch.zeros(len(rows), self.extractor.audio.feature_width)
            if heard := [each.samples for each in sounds if isinstance(each, Sound)]:
                vectors[present] = self.extractor.audio(np.stack(heard))
            features["audio"] = Track(
                vectors[:, None], present, self.extractor.window_seconds("audio")
            )
        self.delivered = rows.stop
        self.deliver(features)
