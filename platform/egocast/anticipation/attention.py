"""Attention as two matrix products, which for a prompt's length beats PyTorch's CPU kernel."""

from typing import Any

from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import eager_mask

from egocast.core.compute import autocast, quick_fp32

NAME = "egocast_products"
# Past this, holding every weight costs more than the products save.
MOST_WEIGHTS = 2**22


def attend_by_products(network: Any) -> None:
    """Change a transformers model's attention, if it is of the usual kind."""
    if network.is_backend_compatible() and network.config._attn_implementation == "sdpa":
        AttentionInterface.register(NAME, _attend)
        AttentionMaskInterface.register(NAME, eager_mask)
        network.set_attn_implementation(NAME)


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **options: Any
) -> tuple[Tensor, None]:
    (batch, heads, length, width), (_, groups, known, _) = query.shape, key.shape
    is_unusual = options.get("dropout") or options.get("position_bias") is not None
    if is_unusual or mask is None or heads * length * known > MOST_WEIGHTS:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    # The logits are fp32, since some models' are too large for bf16 to tell apart.
    with autocast("fp32"), quick_fp32():
        scaled = query.float() * (options.get("scaling") or width**-0.5)
        logits = scaled.reshape(batch, groups, -1, width) @ key.float().contiguous().mT
        weights = (logits.view(batch, heads, length, known) + mask).softmax(-1)
        attended = weights.to(value.dtype).view_as(logits) @ value
    return attended.view(batch, heads, length, -1).transpose(1, 2).contiguous(), None
