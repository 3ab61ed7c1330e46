"""From a video and its segments to features, in one pass."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.media.clips import FrameRequest, Frames, Sound, SoundRequest
from egocast.media.footage import Footage
from egocast.media.sampling import sample
from egocast.perception.audio import AudioEncoder
from egocast.perception.clips import clip_spans, frame_times
from egocast.perception.features import Features, Modality, Track
from egocast.perception.settings import FeatureSettings
from egocast.perception.video import VideoEncoder
from egocast.storage.pretrained import Pretrained

FRAMES_PER_BATCH = 32
SOUNDS_PER_BATCH = 16


class Extractor:
    """Holds the encoders. Each is loaded when it is first needed."""

    def __init__(
        self, settings: FeatureSettings, models: Mapping[Modality, Pretrained], precision: Precision
    ) -> None:
        self.settings, self.models, self.precision = settings, models, precision

    @cached_property
    def video(self) -> VideoEncoder:
        return VideoEncoder(
            self.models["video"], self.settings.frame_size, self.precision, self.settings.frames
        )

    @cached_property
    def audio(self) -> AudioEncoder:
        return AudioEncoder(self.models["audio"], self.settings.clip_seconds, self.precision)

    def extract(
        self, footage: Footage, modalities: Collection[Modality], report: Report
    ) -> Features:
        """Encode each segment's clips, reporting a unit of progress per segment and modality."""
        segments, clips, seconds = footage.spans, self.settings.clips, self.settings.clip_seconds
        shape = (len(segments), clips)
        frames = sound = None
        tracks: dict[Modality, _GrowingTrack] = {}
        if "video" in modalities:
            video = self.video
            times = frame_times(segments, clips, seconds, video.frames)
            frames = FrameRequest(times, video.height, video.width)
            batch_size = max(1, FRAMES_PER_BATCH // video.frames)
            tracks["video"] = _GrowingTrack(
                video, (*shape, video.feature_width), batch_size, report
            )
        if "audio" in modalities:
            audio = self.audio
            spans = clip_spans(segments, clips, seconds)
            sound = SoundRequest(spans, audio.sample_rate, audio.samples)
            batch_size = SOUNDS_PER_BATCH
            tracks["audio"] = _GrowingTrack(
                audio, (*shape, audio.feature_width), batch_size, report
            )

        for taken in sample(footage.path, footage.info, frames, sound):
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
        # Where the sound covers only part of a segment, that part stands in for the rest.
        counts = self.encoded.sum(1, keepdim=True)
        mean = self.features.sum(1, keepdim=True) / counts.clamp(min=1)[..., None]
        return Track(torch.where(self.encoded[..., None], self.features, mean), counts[:, 0] > 0)

    def _flush(self) -> None:
        clips = list(self.batch)
        self.features.flatten(0, 1)[clips] = self.encode(np.stack(list(self.batch.values())))
        self.encoded.flatten()[clips] = True
        self.report(Update(advance=len(clips) / self.features.shape[1]))
        self.batch.clear()
