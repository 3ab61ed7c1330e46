"""Linear layers for generation, where a step costs what it takes to read the weights."""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


def pack_linears(network: nn.Module) -> None:
    """On an x86 CPU, keep weights in oneDNN's layout, to which each product would copy them."""
    cpu = torch.cpu.get_capabilities()
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear and child.weight.is_cpu:
                needs = "avx2" if child.weight.dtype == torch.float32 else "avx512_bw"
                if cpu.get(needs) and torch.backends.mkldnn.is_available():
                    setattr(module, name, _PackedLinear(child))


def narrow_head(network: Any, tokens: Collection[int]) -> None:
    """Have a transformers model compute the logits of these tokens alone."""
    if type(head := network.get_output_embeddings()) is nn.Linear:
        network.set_output_embeddings(_NarrowHead(head, sorted(tokens)))


class _PackedLinear(nn.Module):
    """Packs when it is first called, as some models only read a layer's weight."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = linear.weight.detach()
        self.bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        if not (weight := self.weight).is_mkldnn:
            self.weight = weight = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, weight, self.bias, "none", [], ""
        )
        return outputs


class _NarrowHead(nn.Module):
    """Few logits can be afforded in fp32. The others are zero."""

    def __init__(self, head: nn.Linear, tokens: list[int]) -> None:
        super().__init__()
        self.size, self.tokens = head.out_features, torch.tensor(tokens, device=head.weight.device)
        self.weight = head.weight.detach()[self.tokens].float()
        self.bias = None if head.bias is None else head.bias.detach()[self.tokens].float()

    def forward(self, states: Tensor) -> Tensor:
        logits = functional.linear(states.float(), self.weight, self.bias)
        return logits.new_zeros(*logits.shape[:-1], self.size).index_copy_(-1, self.tokens, logits)
