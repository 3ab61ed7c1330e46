"""The post-norm transformer encoder that MTCN and its language model share."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from egocast.core.compute import lowered
from egocast.recognition.dropout import Dropout
from egocast.recognition.settings import TransformerSettings


class Encoder(nn.Module):
    def __init__(self, settings: TransformerSettings, *, relative_positions: int = 0) -> None:
        super().__init__()
        self.depth = settings.layers
        distinct = 1 if settings.shared_layers else settings.layers
        self.layers = nn.ModuleList(Layer(settings, relative_positions) for _ in range(distinct))

    def forward(
        self,
        tokens: Tensor,
        *,
        wanted: Tensor | None = None,
        present: Tensor | None = None,
        positions: Tensor | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        """Encode (batch, tokens, width), attending to the (batch, tokens) that are `present`.

        Given (batch, outputs) `wanted` tokens, the last layer computes only those, and their
        (batch, outputs, tokens) attention is returned too.
        """
        attention = None
        for depth in range(self.depth):
            layer = self.layers[depth % len(self.layers)]
            is_last = depth == self.depth - 1
            tokens, attention = layer(tokens, wanted if is_last else None, present, positions)
        return tokens, attention


class Layer(nn.Module):
    def __init__(self, settings: TransformerSettings, relative_positions: int) -> None:
        super().__init__()
        width = settings.width
        self.heads = settings.heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, settings.feedforward)
        self.contract = nn.Linear(settings.feedforward, width)
        self.feedforward_norm = nn.LayerNorm(width)
        self.dropout = Dropout(settings.dropout)
        self.distance_keys = None
        if relative_positions:
            self.distance_keys = nn.Embedding(2 * relative_positions - 1, width // self.heads)

    def forward(
        self,
        tokens: Tensor,
        wanted: Tensor | None,
        present: Tensor | None,
        positions: Tensor | None,
    ) -> tuple[Tensor, Tensor | None]:
        shown = lowered(tokens)
        keys, values = (self._split(half) for half in self.key_value(shown).chunk(2, -1))
        if wanted is not None:
            shown = tokens = tokens.take_along_dim(wanted[..., None], 1)
        queries = self._split(self.query(shown))  # (batch, heads, outputs, width / heads)
        visible, attention = None if present is None else present[:, None, None], None
        # On a CPU, the fused kernel is the slower for so few tokens.
        if tokens.is_cuda and wanted is None and self.distance_keys is None:
            dropout = self.dropout.p * self.training
            attended = functional.scaled_dot_product_attention(
                queries, keys, values, visible, dropout
            )
        else:
            attention = self._attention(queries, keys, wanted, visible, positions)
            attended = self.dropout(attention) @ values

        attended = attended.transpose(1, 2).flatten(2)
        tokens = self.attention_norm(tokens + self.dropout(self.output(attended)))
        hidden = self.dropout(self.expand(tokens.flatten(0, 1)).relu_())
        tokens = self.feedforward_norm(tokens + self.dropout(self.contract(hidden)).view_as(tokens))
        return tokens, None if wanted is None or attention is None else attention.float().mean(1)

    def _attention(
        self,
        queries: Tensor,
        keys: Tensor,
        wanted: Tensor | None,
        visible: Tensor | None,
        positions: Tensor | None,
    ) -> Tensor:
        """Return the (batch, heads, outputs, tokens) weights."""
        queries = queries.contiguous() / math.sqrt(keys.shape[-1])
        logits = queries @ keys.contiguous().mT
        if self.distance_keys is not None and positions is not None:
            own = positions[None] if wanted is None else positions[wanted]
            distances = positions - own[:, None, :, None] + self.distance_keys.num_embeddings // 2
            logits = logits + (queries @ self.distance_keys.weight.T).take_along_dim(distances, -1)
        if visible is not None and (visible.is_cuda or not visible.all()):
            logits = logits + visible.to(logits.dtype).log()
        return logits.softmax(-1)

    def _split(self, tokens: Tensor) -> Tensor:
        return tokens.view(*tokens.shape[:2], self.heads, -1).transpose(1, 2)


def sinusoids(length: int, width: int) -> Tensor:
    """Return the original transformer's (length, width) position vectors."""
    angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


def fourier_features(length: int, width: int) -> Tensor:
    """Return (length, width) position vectors in log-spaced bands up to the Nyquist frequency."""
    bands = torch.logspace(-1, math.log2(length / 2), width // 2, base=2)
    angles = math.pi * torch.linspace(-1, 1, length)[:, None] * bands
    return torch.cat([angles.sin(), angles.cos()], -1)
