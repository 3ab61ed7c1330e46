"""Rows of text that a language model reads a few tokens at a time, remembering what it has read."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import Cache, DynamicCache, DynamicLayer

from egocast.anticipation.llm import LanguageModel

# On a CPU, a prompt is read in pieces whose activations stay in the processor's cache.
TOKENS_PER_PIECE = 64
SLOTS_ADDED = 32


def attends_to_all(llm: LanguageModel) -> bool:
    """Whether masked gaps in a row change nothing. A sliding window or a state would count them."""
    layers = DynamicCache(config=llm.network.config).layers
    return llm.network.is_backend_compatible() and {type(each) for each in layers} == {DynamicLayer}


class Reading:
    def __init__(self, llm: LanguageModel, rows: int) -> None:
        self.llm, self.allows_gaps = llm, attends_to_all(llm)
        layers = DynamicCache(config=llm.network.config).layers
        self.cache = Cache([_RoomyLayer() for _ in layers]) if self.allows_gaps else None
        self.mask = torch.zeros(rows, 0, dtype=torch.long, device=llm.device)

    def read(self, runs: Sequence[Sequence[int]]) -> Tensor:
        """Add a run of tokens to each row, and return the (rows, vocabulary) logits that follow."""
        inputs = self.llm.pad(runs)
        inputs["position_ids"] += self.mask.sum(1, keepdim=True)
        in_pieces = self.allows_gaps and self.mask.is_cpu
        size = TOKENS_PER_PIECE if in_pieces else max(map(len, runs))
        for piece in zip(*(each.split(size, 1) for each in inputs.values()), strict=True):
            own = dict(zip(inputs, piece, strict=True))
            own["attention_mask"] = self.mask = torch.cat([self.mask, own["attention_mask"]], 1)
            output = self.llm.network(**own, cache=self.cache, use_cache=True, logits_to_keep=1)
            self.cache = output.cache
        logits: Tensor = output.logits[:, -1].cpu()
        return logits

    def keep(self, rows: list[int]) -> None:
        """Go on with these rows, which may repeat."""
        if self.cache is not None and rows != list(range(len(self.mask))):
            kept: Any = torch.tensor(rows, device=self.mask.device)
            self.cache.reorder_cache(kept)
            self.mask = self.mask[kept]


class _RoomyLayer(DynamicLayer):
    """Keys and values with slots to spare, so that a step does not copy them all."""

    keys: Tensor
    values: Tensor

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.used = 0

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(key_states, value_states)
            self.keys, self.values = key_states[:, :, :0], value_states[:, :, :0]
        count = key_states.shape[2]
        if lacking := self.get_mask_sizes(count)[0] - self.keys.shape[2]:
            self.keys, self.values = (
                functional.pad(each, (0, 0, 0, lacking)) for each in (self.keys, self.values)
            )
        new, self.used = slice(self.used, self.used + count), self.used + count
        self.keys[:, :, new], self.values[:, :, new] = key_states, value_states
        return self.keys, self.values

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        needed = self.used + query_length
        return needed + -needed % SLOTS_ADDED, 0

    def get_seq_length(self) -> int:
        return self.used
