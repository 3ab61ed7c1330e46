"""The features of one video's segments: the contract between encoders and recognisers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.core.errors import EgocastError

Modality = Literal["video", "audio"]


@dataclass(frozen=True)
class Track:
    """One modality's features."""

    clips: Tensor
    """(segments, clips, width)."""
    present: Tensor
    """(segments,): false where there was nothing to encode, such as after the sound ends."""

    @classmethod
    def imported(cls, clips: Tensor, path: Path) -> "Track":
        if not clips.isfinite().all():
            raise EgocastError(f"{path} holds a feature that is NaN or infinite; extract it again.")
        return cls(clips, torch.ones(len(clips), dtype=torch.bool))

    @classmethod
    def join(cls, tracks: Sequence["Track"]) -> "Track":
        return cls(
            torch.cat([each.clips for each in tracks]), torch.cat([each.present for each in tracks])
        )

    @staticmethod
    def file(folder: Path) -> Path:
        return folder / "features.safetensors"

    def save(self, folder: Path) -> None:
        save_file({"clips": self.clips, "present": self.present}, self.file(folder))

    @classmethod
    def load(cls, folder: Path) -> "Track":
        """Map the file into memory: it is read as it is used, and processes share its pages."""
        return cls(**load_file(cls.file(folder)))


Features = dict[Modality, Track]
"""A video without sound has no audio track."""
