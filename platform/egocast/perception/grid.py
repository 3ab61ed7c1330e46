"""Features at a steady rate through a whole video, which detection and recognition share."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from egocast.core.actions import Span
from egocast.core.settings import Settings
from egocast.core.windows import Indices
from egocast.perception.clips import frame_times
from egocast.perception.features import Features, Modality, Track

# A frame that comes on screen as a segment stops belongs to what follows.
JUST_BEFORE_SECONDS = 0.002


class Grid(Settings):
    """When each row is complete. A row holds nothing from after that time."""

    stride_seconds: float
    first_seconds: float = 0

    def seconds(self, rows: ArrayLike) -> NDArray[np.float64]:
        return self.first_seconds + self.stride_seconds * np.asarray(rows, np.float64)

    def rows(self, seconds: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(seconds, np.float64) - self.first_seconds) / self.stride_seconds

    def count(self, seconds: float) -> int:
        """Return how many rows are complete before this time. There is always the first."""
        return max(1, 1 + int(np.floor(self.rows(seconds - JUST_BEFORE_SECONDS))))

    def clip_rows(self, spans: Sequence[Span], clips: int, window: float) -> Indices:
        """Return (segments, clips) rows that each cover `window` seconds.

        Each is the nearest that lies within its segment, or else the last before the segment stops.
        """
        nearest = np.round(self.rows(frame_times(spans, clips, window, 1) + window / 2))
        start, stop = np.asarray(spans).T[..., None]
        first = np.ceil(self.rows(start + window) - 1e-6)
        last = np.floor(self.rows(stop - (0 if window else JUST_BEFORE_SECONDS)) + 1e-6)
        rows = np.minimum(np.maximum(nearest.reshape(-1, clips), first), last)
        return np.asarray(rows.clip(0), np.int64)

    def cut(
        self, dense: Features, spans: Sequence[Span], clips: int, first_row: int = 0
    ) -> Features:
        """Take each segment's clips from dense features, whose rows start at `first_row`."""
        rows = {
            name: self.clip_rows(spans, clips, track.window_seconds) - first_row
            for name, track in dense.items()
        }
        return gather(dense, rows)


def gather(dense: Features, rows: Mapping[Modality, Indices]) -> Features:
    features = {}
    for name, track in dense.items():
        own = torch.from_numpy(rows[name]).clamp(0, len(track.present) - 1)
        features[name] = Track.patched(track.clips[own, 0], track.present[own])
    return features
