"""Sentence embeddings."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from egocast.core.compute import DTYPES, current_device
from egocast.core.settings import Precision
from egocast.perception.backbones import loading
from egocast.storage.pretrained import Pretrained


class TextEncoder:
    def __init__(self, model: Pretrained, precision: Precision) -> None:
        from sentence_transformers import SentenceTransformer  # Takes seconds to import.

        with loading(model, "a sentence encoder") as folder:
            self.network = SentenceTransformer(str(folder), device=str(current_device()))
        self.network.to(DTYPES[precision])

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Return (texts, width) vectors of length one."""
        vectors: Tensor = self.network.encode(
            list(texts), convert_to_tensor=True, show_progress_bar=False
        )
        return functional.normalize(vectors.float()).cpu()
