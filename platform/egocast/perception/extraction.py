"""From a video and its segments to features, in one pass."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.core.windows import Indices
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest
from egocast.media.footage import Footage
from egocast.media.sampling import sample
from egocast.perception.audio import AudioEncoder
from egocast.perception.clips import clip_spans, frame_times, spread
from egocast.perception.extensions import OwnAudioEncoder, OwnVideoEncoder
from egocast.perception.features import Features, Modality, Track
from egocast.perception.grid import Grid, gather
from egocast.perception.settings import FeatureSettings
from egocast.perception.video import VideoEncoder
from egocast.storage.extensions import Extension
from egocast.storage.pretrained import Pretrained

FRAMES_PER_BATCH = 32
SOUNDS_PER_BATCH = 16

Requests = tuple[FrameRequest | None, SoundRequest | None]


class Extractor:
    """Holds the encoders. Each is loaded when it is first needed."""

    def __init__(
        self, settings: FeatureSettings, models: Mapping[Modality, Pretrained], precision: Precision
    ) -> None:
        self.settings, self.models, self.precision = settings, models, precision

    @cached_property
    def video(self) -> VideoEncoder | OwnVideoEncoder:
        model, size, frames = self.models["video"], self.settings.frame_size, self.settings.frames
        if isinstance(model, Extension):
            return OwnVideoEncoder(model, size, frames)
        return VideoEncoder(model, size, self.precision, frames)

    @cached_property
    def audio(self) -> AudioEncoder | OwnAudioEncoder:
        model, seconds = self.models["audio"], self.settings.clip_seconds
        if isinstance(model, Extension):
            return OwnAudioEncoder(model, seconds)
        return AudioEncoder(model, seconds, self.precision)

    @cached_property
    def grid(self) -> Grid:
        assert self.settings.rate
        return Grid(stride_seconds=1 / self.settings.rate)

    def window_seconds(self, modality: Modality) -> float:
        return 0 if modality == "video" and self.video.frames == 1 else self.settings.clip_seconds

    def extract(
        self, footage: Footage, modalities: Collection[Modality], report: Report
    ) -> Features:
        """Encode each segment's clips, reporting a unit of progress per segment and modality."""
        segments, clips, seconds = footage.spans, self.settings.clips, self.settings.clip_seconds
        if self.settings.rate:
            return self._extract_from_grid(footage, modalities, report)
        times = (
            frame_times(segments, clips, seconds, self.video.frames)
            if "video" in modalities
            else None
        )
        spans = clip_spans(segments, clips, seconds) if "audio" in modalities else None
        return self._encode(footage, self._requests(times, spans), clips, report)

    def extract_dense(
        self, footage: Footage, modalities: Collection[Modality], report: Report
    ) -> Features:
        """Encode every row of the grid, reporting a unit of progress per row and modality."""
        rows = range(self.grid.count(footage.info.duration_seconds))
        dense = self._encode(
            footage, self.grid_requests(dict.fromkeys(modalities, rows)), 1, report
        )
        return {
            name: replace(own, window_seconds=self.window_seconds(name))
            for name, own in dense.items()
        }

    def grid_requests(self, rows: Mapping[Modality, ArrayLike]) -> Requests:
        spans = {
            name: self.grid.seconds(own)[:, None] - [self.window_seconds(name), 0]
            for name, own in rows.items()
        }
        times = spread(spans["video"], self.video.frames).clip(0) if "video" in rows else None
        return self._requests(times, spans.get("audio"))

    def _extract_from_grid(
        self, footage: Footage, modalities: Collection[Modality], report: Report
    ) -> Features:
        """Encode only the rows that the segments need."""
        wanted, places = dict[Modality, ArrayLike](), dict[Modality, Indices]()
        for name in modalities:
            rows = self.grid.clip_rows(
                footage.spans, self.settings.clips, self.window_seconds(name)
            )
            wanted[name], places[name] = np.unique(rows, return_inverse=True)
        share = len(footage.spans) * len(wanted) / max(1, sum(map(np.size, wanted.values())))

        def advance(update: Update) -> None:
            report(Update(advance=share * update.advance))

        return gather(self._encode(footage, self.grid_requests(wanted), 1, advance), places)

    def _requests(
        self, times: NDArray[np.float64] | None, spans: NDArray[np.float64] | None
    ) -> Requests:
        return (
            None if times is None else FrameRequest(times, self.video.height, self.video.width),
            None
            if spans is None
            else SoundRequest(spans, self.audio.sample_rate, self.audio.samples),
        )

    def _encode(self, footage: Footage, requests: Requests, clips: int, report: Report) -> Features:
        (frames, sound), tracks = requests, dict[Modality, _GrowingTrack]()
        if frames:
            shape = (len(frames.seconds) // clips, clips, self.video.feature_width)
            batch_size = max(1, FRAMES_PER_BATCH // self.video.frames)
            tracks["video"] = _GrowingTrack(self.video, shape, batch_size, report)
        if sound:
            shape = (len(sound.spans) // clips, clips, self.audio.feature_width)
            tracks["audio"] = _GrowingTrack(self.audio, shape, SOUNDS_PER_BATCH, report)

        for taken in sample(footage.path, footage.info, frames, sound) if tracks else ():
            match taken:
                case Frames(clip, pixels):
                    tracks["video"].add(clip, pixels)
                case Sound(clip, samples):
                    tracks["audio"].add(clip, samples)
        return {modality: track.finish() for modality, track in tracks.items()}


class _GrowingTrack:
    """Encodes clips in batches as they arrive, in any order."""

    def __init__(
        self,
        encode: Callable[[NDArray[Any]], Tensor],
        shape: tuple[int, int, int],
        batch_size: int,
        report: Report,
    ) -> None:
        self.encode, self.batch_size, self.report = encode, batch_size, report
        self.features = torch.zeros(shape)
        self.encoded = torch.zeros(shape[:2], dtype=torch.bool)
        self.batch: dict[int, NDArray[Any]] = {}

    def add(self, clip: int, content: NDArray[Any]) -> None:
        self.batch[clip] = content
        if len(self.batch) == self.batch_size:
            self._flush()

    def finish(self) -> Track:
        if self.batch:
            self._flush()
        return Track.patched(self.features, self.encoded)

    def _flush(self) -> None:
        clips = list(self.batch)
        self.features.flatten(0, 1)[clips] = self.encode(np.stack(list(self.batch.values())))
        self.encoded.flatten()[clips] = True
        self.report(Update(advance=len(clips) / self.features.shape[1]))
        self.batch.clear()
