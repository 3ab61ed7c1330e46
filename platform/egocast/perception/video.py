"""Image and video backbones."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from egocast.core.compute import DTYPES, current_device
from egocast.core.settings import Precision
from egocast.perception.backbones import loading
from egocast.storage.pretrained import Pretrained

# DINO takes any size, and loses nothing on a small frame in the shape of a video.
DINO_FRAME_SIZE = (126, 224)
USUAL_FRAME_SIDE = 224


class VideoEncoder:
    """Turns clips of `frames` frames into vectors. For an image backbone, `frames` is 1."""

    def __init__(
        self,
        model: Pretrained,
        frame_size: tuple[int, int] | None,
        precision: Precision,
        frames: int | None = None,
    ) -> None:
        import transformers

        self.device, self.dtype = current_device(), DTYPES[precision]
        with loading(model, "an image or video backbone") as folder:
            network = transformers.AutoModel.from_pretrained(folder, dtype=self.dtype)
            self.network = getattr(network, "vision_model", network).to(self.device).eval()
            config = self.network.config
            own_frames = getattr(config, "num_frames", getattr(config, "frames_per_clip", 1))
            self.frames: int = (frames or own_frames) if own_frames > 1 else 1
            preprocessing = _preprocessing(folder)
            self.height, self.width = frame_size or _own_size(config, preprocessing)
            self.mean, self.std = (
                255 * torch.tensor(preprocessing[key], device=self.device).view(-1, 1, 1)
                for key in ("image_mean", "image_std")
            )
            blank = np.zeros((1, self.frames, self.height, self.width, 3), np.uint8)
            self.feature_width: int = self(blank).shape[-1]

    @torch.inference_mode()
    def __call__(self, clips: NDArray[np.uint8]) -> Tensor:
        """Encode (batch, frames, height, width, rgb) as (batch, feature_width)."""
        pixels = torch.from_numpy(clips).to(self.device).permute(0, 1, 4, 2, 3)
        pixels = ((pixels - self.mean) / self.std).to(self.dtype)
        if self.frames > 1:
            # V-JEPA would otherwise run its predictor, whose output is not used.
            options = {"skip_predictor": True} if hasattr(self.network, "predictor") else {}
            return _mean(self.network(pixels, **options).last_hidden_state, 1)
        hidden = self.network(pixels[:, 0]).last_hidden_state
        if hidden.ndim == 4:  # A convolutional network's (batch, channels, height, width).
            return _mean(hidden, 2, 3)
        return torch.cat([_mean(hidden[:, :1], 1), _mean(hidden[:, 1:], 1)], dim=-1)


def _mean(hidden: Tensor, *dims: int) -> Tensor:
    return hidden.float().mean(dims).cpu()


def _preprocessing(folder: Path) -> dict[str, Any]:
    """Read the processor's settings. Its code is not needed: the decoder does the scaling."""
    for path in sorted(folder.glob("*processor_config.json")):
        config = json.loads(path.read_text())
        for settings in (config, config.get("image_processor", {})):
            if "image_mean" in settings:
                return dict(settings)
    raise ValueError("it has no preprocessor_config.json that gives image_mean")


def _own_size(config: Any, preprocessing: dict[str, Any]) -> tuple[int, int]:
    if config.model_type.startswith("dinov"):
        return DINO_FRAME_SIZE
    size = getattr(config, "image_size", preprocessing.get("crop_size", USUAL_FRAME_SIDE))
    match size:
        case {"height": height, "width": width} | [height, width]:
            return int(height), int(width)
        case side:
            return int(side), int(side)
