"""Features as Ego4D publishes them: an array per video, with a row per window of frames."""

import pickle
import struct
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.perception.features import Modality, Track
from egocast.perception.grid import Grid
from egocast.perception.settings import FeatureSettings
from egocast.storage.cache import local_file

# Extractors drop or move a video's last, partial window, and annotations overrun a little.
UNCOVERED_SECONDS = 1


@dataclass(frozen=True)
class VideoArray:
    """One recording's clips, as rows of its video's (windows, width) array."""

    path: Location
    rows: tuple[int, ...]
    shape: tuple[int, int]
    length: int
    window_seconds: float = 0

    def dense(self, window_seconds: float) -> "VideoArray":
        """Return every row of the video."""
        rows, shape = tuple(range(self.length)), (1, self.shape[1])
        return replace(self, rows=rows, shape=shape, window_seconds=window_seconds)

    def read(self) -> Track:
        clips = torch.from_numpy(_open_array(self.path)[list(self.rows)].astype(np.float32))
        return Track.imported(clips.view(-1, *self.shape), self.path, self.window_seconds)


def array_grid(settings: FeatureSettings) -> Grid:
    if settings.window is None or settings.stride is None:
        raise EgocastError(
            f"{settings.path} holds an array per video; say which frames its rows cover, "
            "as in features.window=32 features.stride=16 features.frame_rate=30."
        )
    rate = settings.frame_rate
    return Grid(stride_seconds=settings.stride / rate, first_seconds=settings.window / rate)


def find_in_arrays(
    paths: Sequence[Location],
    recordings: Sequence[Recording],
    settings: FeatureSettings,
    problems: Problems,
) -> list[dict[Modality, VideoArray]]:
    grid = array_grid(settings)
    by_name: dict[str, list[Location]] = {}
    for path in paths:
        by_name.setdefault(path.stem, []).append(path)
    found: list[dict[Modality, VideoArray]] = []
    for recording in recordings:
        with problems.collect():
            if (
                recording.name not in by_name
                and recording.parent
                and recording.parent[0] in by_name
            ):
                recording = recording.within_parent()
            candidates = by_name.get(Path(recording.name).name, [])
            if len(candidates) != 1:
                raise EgocastError(
                    f"{settings.path} should hold one {recording.name}.npy or .pt, "
                    f"but holds {len(candidates)}."
                )
            length, width = _open_array(candidates[0]).shape
            end = grid.seconds(length)
            if (stop := max(stop for _, stop in recording.spans)) > end + UNCOVERED_SECONDS:
                raise EgocastError(
                    f"{candidates[0]} has {length} rows, which reach {end:.1f} s, but a segment "
                    f"stops at {stop:g} s; check features.stride and features.frame_rate."
                )
            rows = grid.clip_rows(recording.spans, settings.clips, grid.first_seconds)
            rows, shape = rows.ravel().clip(0, length - 1), (settings.clips, width)
            found.append({"video": VideoArray(candidates[0], tuple(rows.tolist()), shape, length)})
    return found


def _open_array(path: Location) -> NDArray[Any]:
    file = local_file(path)
    try:
        if path.suffix == ".npy":
            array = np.load(file, mmap_mode="r")
        else:
            tensor = torch.load(
                file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file)
            )
            array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
    except (
        OSError,
        ValueError,
        RuntimeError,
        EOFError,
        AttributeError,
        LookupError,
        struct.error,
        pickle.UnpicklingError,
    ) as error:
        raise EgocastError(
            f"{path} is not one array of numbers; save it with np.save or torch.save."
        ) from error
    if array.ndim != 2 or not array.size:
        raise EgocastError(f"{path} is {array.shape}; use (windows, width).")
    return np.asarray(array)
