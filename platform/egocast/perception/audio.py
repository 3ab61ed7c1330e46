"""Audio backbones."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from egocast.core.compute import DTYPES, current_device
from egocast.core.settings import Precision
from egocast.perception.backbones import loading
from egocast.storage.pretrained import Pretrained

WHISPER_SAMPLES_PER_POSITION = 320


class AudioEncoder:
    """Turns clips of `samples` mono samples into vectors."""

    def __init__(self, model: Pretrained, clip_seconds: float, precision: Precision) -> None:
        import transformers

        self.device, self.dtype = current_device(), DTYPES[precision]
        with loading(model, "an audio backbone") as folder:
            self.extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
            self.sample_rate: int = self.extractor.sampling_rate
            self.samples = round(clip_seconds * self.sample_rate)
            network = transformers.AutoModel.from_pretrained(folder, dtype=self.dtype)
            self.options: dict[str, int] = {}
            if network.config.model_type == "whisper":
                positions = self.samples // WHISPER_SAMPLES_PER_POSITION
                network = _shorten_whisper(network.encoder, positions)
                self.options = {"max_length": positions * WHISPER_SAMPLES_PER_POSITION}
            self.network = network.to(self.device).eval()
            self.feature_width: int = self(np.zeros((1, self.samples), np.float32)).shape[-1]

    @torch.inference_mode()
    def __call__(self, clips: NDArray[np.float32]) -> Tensor:
        """Encode (batch, samples) as (batch, feature_width)."""
        inputs = self.extractor(
            list(clips), sampling_rate=self.sample_rate, return_tensors="pt", **self.options
        )
        hidden: Tensor = self.network(**inputs.to(self.device, self.dtype)).last_hidden_state
        return hidden.float().mean(1).cpu()


def _shorten_whisper(encoder: Any, positions: int) -> Any:
    """Make Whisper take a clip as it is. Padded to its usual 30 s, a second would cost 30."""
    encoder.config.max_source_positions = positions
    table = encoder.embed_positions.weight[:positions]
    encoder.embed_positions = nn.Embedding.from_pretrained(table)
    return encoder
