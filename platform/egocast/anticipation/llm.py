"""Loading a causal language model into this process."""

import importlib.util
import logging
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import transformers
from torch import Tensor

from egocast.anticipation.attention import attend_by_products
from egocast.anticipation.settings import Quantization
from egocast.anticipation.specs import LocalLLM
from egocast.core.compute import DTYPES, current_device
from egocast.core.errors import EgocastError
from egocast.core.settings import Precision
from egocast.perception.backbones import loading


class LanguageModel:
    def __init__(self, spec: LocalLLM, precision: Precision, adapter: Path | None = None) -> None:
        self.spec, self.device = spec, current_device()
        with loading(spec.model, "a causal language model") as folder:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
            self.network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder,
                dtype=DTYPES[precision],
                device_map={"": self.device},
                quantization_config=_quantization(spec.quantization, precision),
            )
        for module in self.network.modules():
            # Otherwise an evaluation repacks 4-bit weights for a kernel that cannot learn.
            if hasattr(module, "support_avx512bf16_for_cpu"):
                vars(module)["support_avx512bf16_for_cpu"] = False
        if self.device.type == "cpu":
            attend_by_products(self.network)
        limits = (
            spec.context,
            getattr(self.network.config.get_text_config(), "max_position_embeddings", None),
        )
        self.context: int = min(filter(None, limits), default=sys.maxsize)
        if adapter:
            self.network = import_peft().PeftModel.from_pretrained(self.network, adapter)
            if spec.quantization == "none":  # Merging into quantised weights would round it away.
                self.network = self.network.merge_and_unload()
        self.network.eval()

    def tokenize(self, text: str) -> list[int]:
        return list(self.tokenizer(text)["input_ids"])

    def continuation(self, text: str) -> list[int]:
        """Return the tokens that text has after another word. Alone, it may have others."""
        return self.tokenize(f"Future{text}")[len(self.tokenize("Future")) :]

    def fit(self, prompts: Sequence[str], *, answer_tokens: int) -> tuple[list[int], bool]:
        """Return the tokens of the first prompt that leaves room, and whether others came first."""
        for number, prompt in enumerate(prompts):
            if len(tokens := self.tokenize(prompt)) + answer_tokens <= self.context:
                return tokens, number > 0
        raise EgocastError(
            f"With no exemplar, a prompt takes {len(tokens)} tokens and its answer "
            f"{answer_tokens}, but the context of {self.spec.model.name} is {self.context}; "
            "raise llm.context, or shorten the forecast."
        )

    def pad(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        """Return the network's inputs for rows of tokens, lined up at their ends."""
        width = max(map(len, rows))
        tokens = torch.tensor([[0] * (width - len(row)) + list(row) for row in rows])
        mask = torch.arange(width) >= width - torch.tensor([len(row) for row in rows])[:, None]
        inputs = {
            "input_ids": tokens,
            "attention_mask": mask.long(),
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
        }
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}


def import_peft() -> Any:
    """Import peft, which takes seconds, once it is needed."""
    _import_bitsandbytes()
    import peft

    return peft


def _import_bitsandbytes() -> None:
    """Import it with `kernels` hidden, or it would download and run a kernel that is not used."""
    if "bitsandbytes" in sys.modules or not importlib.util.find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
    kernels = sys.modules.pop("kernels", None)
    sys.modules["kernels"] = ModuleType("kernels")
    try:
        importlib.import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels


def _quantization(kind: Quantization, precision: Precision) -> Any:
    if kind == "none":
        return None
    _import_bitsandbytes()
    warnings.filterwarnings("ignore", "MatMul8bitLt: inputs will be cast")
    return transformers.BitsAndBytesConfig(
        load_in_8bit=kind == "8bit",
        load_in_4bit=kind == "4bit",
        bnb_4bit_quant_type="nf4",
        bnb_4bit_compute_dtype=DTYPES[precision],
    )
