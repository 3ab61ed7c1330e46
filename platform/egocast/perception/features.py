"""The features of one video's segments: the contract between encoders and recognisers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from safetensors.torch import load_file, save_file
from torch import Tensor

Modality = Literal["video", "audio"]


@dataclass(frozen=True)
class Track:
    """One modality's features."""

    clips: Tensor
    """(segments, clips, width)."""
    present: Tensor
    """(segments,): false where there was nothing to encode, such as after the sound ends."""

    def save(self, folder: Path) -> None:
        save_file({"clips": self.clips, "present": self.present}, folder / "features.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Track":
        """Map the file into memory: it is read as it is used, and processes share its pages."""
        return cls(**load_file(folder / "features.safetensors"))


Features = dict[Modality, Track]
"""A video without sound has no audio track."""
