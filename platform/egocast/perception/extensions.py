"""A user's own encoder, in the place of a backbone."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt, TypeAdapter, ValidationError
from torch import Tensor, nn

from egocast.core.compute import current_device, seed_everything
from egocast.storage.extensions import Extension

USUAL_FRAME_SIZE, USUAL_SAMPLE_RATE = (224, 224), 16_000


class _OwnEncoder:
    """A PyTorch module is given tensors on this worker's device, and anything else arrays."""

    feature_width: int = 0

    def __init__(self, extension: Extension) -> None:
        self.extension, self.device = extension, current_device()
        seed_everything(0)  # Weights that it draws must be the same on every worker.
        self.encode = extension.create()
        if isinstance(self.encode, nn.Module):
            self.encode.to(self.device).eval()

    @torch.inference_mode()
    def __call__(self, clips: NDArray[Any]) -> Tensor:
        is_module = isinstance(self.encode, nn.Module)
        with self.extension.running("as it encoded clips"):
            answer = self.encode(torch.from_numpy(clips).to(self.device) if is_module else clips)
        wanted = f"({len(clips)}, {self.feature_width or 'width'})"
        if not isinstance(answer, np.ndarray | Tensor):
            raise self.extension.fault(f"gave a {type(answer).__name__}; give a {wanted} array.")
        width = self.feature_width or (answer.shape[-1] if answer.ndim else 0)
        if answer.shape != (len(clips), width) or not width:
            raise self.extension.fault(
                f"gave {tuple(answer.shape)} for clips of {clips.shape}; give {wanted}."
            )
        vectors = (
            torch.from_numpy(answer.astype("f4")) if isinstance(answer, np.ndarray) else answer
        )
        if not vectors.isfinite().all():
            raise self.extension.fault("gave NaN or infinity, perhaps for a black or silent clip.")
        return vectors.float().cpu()

    def _attribute(self, name: str, kind: Any, usual: object) -> Any:
        value = getattr(self.encode, name, usual)
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError:
            raise self.extension.fault(f"has {name} = {value!r}; use one like {usual}.") from None


class OwnVideoEncoder(_OwnEncoder):
    def __init__(
        self, extension: Extension, frame_size: tuple[int, int] | None, frames: int | None
    ) -> None:
        super().__init__(extension)
        own = self._attribute("frame_size", tuple[PositiveInt, PositiveInt], USUAL_FRAME_SIZE)
        size: tuple[int, int] = frame_size or own
        self.height, self.width = size
        self.frames: int = frames or self._attribute("frames", PositiveInt, 1)
        blank = np.zeros((2, self.frames, self.height, self.width, 3), np.uint8)
        self.feature_width = self(blank).shape[1]


class OwnAudioEncoder(_OwnEncoder):
    def __init__(self, extension: Extension, clip_seconds: float) -> None:
        super().__init__(extension)
        self.sample_rate: int = self._attribute("sample_rate", PositiveInt, USUAL_SAMPLE_RATE)
        self.samples = round(clip_seconds * self.sample_rate)
        self.feature_width = self(np.zeros((2, self.samples), np.float32)).shape[1]
