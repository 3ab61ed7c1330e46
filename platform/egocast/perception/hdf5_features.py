"""Features in the layout of MTCN's authors: HDF5 files with an array per segment."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import h5py
import numpy as np
import torch

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems, some
from egocast.core.locations import Location
from egocast.perception.features import Modality, Track
from egocast.storage.cache import local_file

HDF5_GROUPS: dict[Modality, str] = {"video": "visual_features", "audio": "audio_features"}


@dataclass(frozen=True)
class SegmentArrays:
    """One recording's (clips, width) arrays in a group of an HDF5 file."""

    path: Location
    group: str
    ids: tuple[str, ...]
    shape: tuple[int, int]

    def read(self) -> Track:
        clips = np.empty((len(self.ids), *self.shape), np.float32)
        with h5py.File(local_file(self.path), locking=False) as file:
            group = file[self.group]
            for row, name in zip(clips, self.ids, strict=True):
                array = np.atleast_2d(group[name][()])
                if array.shape != self.shape:
                    raise EgocastError(
                        f"{self.path}: {self.group}/{name} is {array.shape}, "
                        f"but others are {self.shape}."
                    )
                row[:] = array
        return Track.imported(torch.from_numpy(clips), self.path)


def find_in_hdf5(
    paths: Sequence[Location],
    recordings: Sequence[Recording],
    modalities: Sequence[Modality],
    problems: Problems,
) -> list[dict[Modality, SegmentArrays]]:
    if not all(segment.id for recording in recordings for segment in recording.segments):
        raise EgocastError("HDF5 features are found by segment id; give segments.csv a column id.")
    found: list[dict[Modality, SegmentArrays]] = [{} for _ in recordings]
    for modality in modalities:
        group = HDF5_GROUPS[modality]
        contents = {
            path: listing for path in paths if (listing := _list_group(path, group, _state(path)))
        }
        missing: list[str] = []
        for recording, sources in zip(recordings, found, strict=True) if contents else ():
            ids = tuple(segment.id for segment in recording.segments)
            counts = Counter(
                {path: len(names.intersection(ids)) for path, (names, _) in contents.items()}
            )
            (path, count), *others = counts.most_common()
            names, shape = contents[path]
            missing += [name for name in ids if name not in names]
            if others and others[0][1] == count == len(ids):
                problems.add(f"{path} and {others[0][0]} hold the same segments; move one away.")
            sources[modality] = SegmentArrays(path, group, ids, shape)
        if missing:
            problems.add(
                f"{group} has no {some(missing)} in {some([str(path) for path in contents])}; "
                "add the file that has these segments."
            )
    return found


def _state(path: Location) -> tuple[int, int]:
    stat = local_file(path).stat()
    return stat.st_size, stat.st_ctime_ns


@lru_cache(8)  # A sweep plans many jobs on the same files.
def _list_group(
    path: Location, group: str, state: object
) -> tuple[set[str], tuple[int, int]] | None:
    """Return the names in a group and the shape of the first, or None if there are none."""
    try:
        with h5py.File(local_file(path), locking=False) as file:
            if not (names := list(file.get(group, ()))):
                return None
            first = np.atleast_2d(file[group][names[0]][()])
    except OSError as error:
        raise EgocastError(f"Cannot read {path} as HDF5: {error}") from error
    if first.ndim != 2:
        raise EgocastError(f"{path}: {group}/{names[0]} is {first.shape}; use (clips, width).")
    return set(names), (first.shape[0], first.shape[1])
