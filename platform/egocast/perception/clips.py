"""Where a segment's clips lie. No clip reaches outside its segment."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Span


def clip_spans(segments: Sequence[Span], clips: int, clip_seconds: float) -> NDArray[np.float64]:
    """Return (segments * clips, 2) starts and stops, spread evenly over each segment."""
    start, stop = np.asarray(segments, dtype=np.float64).T[..., None]
    length = np.minimum(clip_seconds, stop - start)
    first = start + (stop - start - length) * (np.linspace(0, 1, clips) if clips > 1 else 0.5)
    return np.stack([first, first + length], axis=-1).reshape(-1, 2)


def frame_times(
    segments: Sequence[Span], clips: int, clip_seconds: float, frames: int
) -> NDArray[np.float64]:
    """Return (segments * clips, frames) times. Single frames spread over the whole segment."""
    if frames == 1:
        return spread(np.asarray(segments, dtype=np.float64), clips).reshape(-1, 1)
    return spread(clip_spans(segments, clips, clip_seconds), frames)


def spread(spans: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    start, stop = spans.T[..., None]
    return np.asarray(start + (stop - start) * (np.arange(count) + 0.5) / count)
