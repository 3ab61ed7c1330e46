"""The features of one video's segments: the contract between encoders and recognisers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.core.errors import EgocastError
from egocast.core.locations import Location

Modality = Literal["video", "audio"]


@dataclass(frozen=True)
class Track:
    """One modality's features."""

    clips: Tensor
    """(segments, clips, width)."""
    present: Tensor
    """(segments,): false where there was nothing to encode, such as after the sound ends."""
    window_seconds: float = 0
    """In dense features, which have a clip for each row of a grid: the seconds that one covers."""

    @classmethod
    def imported(cls, clips: Tensor, path: Location, window_seconds: float = 0) -> "Track":
        if not clips.isfinite().all():
            raise EgocastError(f"{path} holds a feature that is NaN or infinite; extract it again.")
        return cls(clips, torch.ones(len(clips), dtype=torch.bool), window_seconds)

    @classmethod
    def patched(cls, clips: Tensor, encoded: Tensor) -> "Track":
        """Where only some of a segment's clips are `encoded`, they stand in for the others."""
        counts = encoded.sum(1)
        for row in ((counts > 0) & (counts < encoded.shape[1])).nonzero()[:, 0]:
            clips[row, ~encoded[row]] = clips[row, encoded[row]].mean(0)
        return cls(clips, counts > 0)

    @classmethod
    def join(cls, tracks: Sequence["Track"]) -> "Track":
        clips, present = zip(*((each.clips, each.present) for each in tracks), strict=True)
        return cls(torch.cat(clips), torch.cat(present), tracks[0].window_seconds)

    def __getitem__(self, rows: slice | list[int]) -> "Track":
        return Track(self.clips[rows], self.present[rows], self.window_seconds)

    @staticmethod
    def file(folder: Path) -> Path:
        return folder / "features.safetensors"

    def save(self, folder: Path) -> None:
        window = torch.tensor(self.window_seconds, dtype=torch.float64)
        save_file(vars(self) | {"window_seconds": window}, self.file(folder))

    @classmethod
    def load(cls, folder: Path) -> "Track":
        """Map the file into memory: it is read as it is used, and processes share its pages."""
        saved = load_file(cls.file(folder))
        return cls(saved["clips"], saved["present"], float(saved["window_seconds"]))


Features = dict[Modality, Track]
"""A video without sound has no audio track."""
