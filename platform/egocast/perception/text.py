"""Sentence embeddings."""

from collections.abc import Sequence

from torch import Tensor

from egocast.core.compute import current_device
from egocast.perception.backbones import loading
from egocast.storage.pretrained import Pretrained


class TextEncoder:
    def __init__(self, model: Pretrained) -> None:
        from sentence_transformers import SentenceTransformer  # Takes seconds to import.

        with loading(model, "a sentence encoder") as folder:
            self.network = SentenceTransformer(str(folder), device=str(current_device()))

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Return (texts, width) vectors of length one."""
        vectors: Tensor = self.network.encode(
            list(texts), convert_to_tensor=True, normalize_embeddings=True, show_progress_bar=False
        )
        return vectors.float().cpu()
