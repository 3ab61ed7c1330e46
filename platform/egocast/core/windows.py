"""Windows over a video's ordered segments."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import PositiveInt

from egocast.core.settings import Settings

Indices = NDArray[np.int64]


class ForecastSettings(Settings):
    """What a forecast sees and gives."""

    observed: PositiveInt = 8
    """P: how many past actions a forecast sees."""
    length: PositiveInt = 20
    """Z: how many actions each future holds."""
    futures: PositiveInt = 5
    """K: how many futures a forecast gives."""

    last_window: bool = True
    """False leaves out each video's last window, as Ego4D's challenge does."""
    sample: PositiveInt | None = None
    """Evaluate only this many windows, evenly spaced."""
    strict: bool = False
    """Cut observed frames and sound where the first future action starts."""

    @property
    def shape(self) -> "ForecastSettings":
        """P, Z and K alone, which are all that a forecaster depends on."""
        return ForecastSettings(observed=self.observed, length=self.length, futures=self.futures)

    def cuts(self, num_segments: int) -> range:
        """Return the last observed segment of each window that has a whole past and future."""
        return range(self.observed - 1, num_segments - self.length - (not self.last_window))

    def future(self, cut: int) -> slice:
        return slice(cut + 1, cut + 1 + self.length)


def context_windows(targets: ArrayLike, last: ArrayLike, *, size: int, position: int) -> Indices:
    """Return the `size` segments around each target, which sits at `position` among them.

    Nothing after `last` is visible. A window at an edge repeats the first or the last segment.
    """
    windows = np.asarray(targets, dtype=np.int64)[..., None] + np.arange(size) - position
    return np.clip(windows, 0, np.asarray(last, dtype=np.int64)[..., None])


def video_windows(num_segments: int, *, size: int, position: int) -> Indices:
    """Return the window around each segment of a whole video."""
    return context_windows(range(num_segments), num_segments - 1, size=size, position=position)


def distinct_windows(windows: Indices) -> tuple[Indices, Indices]:
    """Return the distinct windows of (..., window), and which of them each one is."""
    distinct, rows = np.unique(windows.reshape(-1, windows.shape[-1]), axis=0, return_inverse=True)
    return distinct, rows.reshape(windows.shape[:-1])


def evenly_spaced(count: int, most: int | None) -> list[int]:
    """Return `most` of the numbers below `count`, or all of them."""
    most = min(count, most or count)
    return [index * count // most for index in range(most)]
