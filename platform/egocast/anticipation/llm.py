"""A causal language model in this process."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from egocast.core.compute import DTYPES, current_device
from egocast.core.errors import EgocastError
from egocast.core.settings import Precision
from egocast.perception.backbones import loading
from egocast.storage.pretrained import Pretrained


class LanguageModel:
    def __init__(
        self, model: Pretrained, precision: Precision, adapter: Path | None = None
    ) -> None:
        self.name, self.device = model.name, current_device()
        with loading(model, "a causal language model") as folder:
            self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
            self.network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                folder, dtype=DTYPES[precision]
            )
        if adapter:
            from peft import PeftModel  # Takes seconds to import.

            self.network = PeftModel.from_pretrained(self.network, adapter).merge_and_unload()
        self.network.to(self.device).eval()

    def pad(self, rows: Sequence[Sequence[int]], *, room: int = 0) -> dict[str, Tensor]:
        """Return the network's inputs for rows of tokens, lined up at their ends."""
        width = max(map(len, rows))
        limit = getattr(self.network.config, "max_position_embeddings", None)
        if limit and width + room > limit:
            raise EgocastError(
                f"A prompt and its answer take {width + room} tokens, but {self.name} reads "
                f"{limit}; lower exemplars.count."
            )
        tokens = torch.tensor([[0] * (width - len(row)) + list(row) for row in rows])
        mask = torch.arange(width) >= width - torch.tensor([len(row) for row in rows])[:, None]
        inputs = {
            "input_ids": tokens,
            "attention_mask": mask.long(),
            "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
        }
        return {name: tensor.to(self.device) for name, tensor in inputs.items()}

    @torch.inference_mode()
    def complete(
        self,
        prompts: Sequence[str],
        *,
        temperature: float,
        seed: int,
        max_tokens: int,
        is_finished: Callable[[str], bool],
    ) -> list[str]:
        """Continue each prompt until its answer is finished or the model ends it."""
        inputs = self.pad(self.tokenizer(list(prompts))["input_ids"], room=max_tokens)
        generator = torch.Generator().manual_seed(seed)
        answers: list[list[int]] = [[] for _ in prompts]
        unfinished, cache = set(range(len(prompts))), None
        for _ in range(max_tokens):
            output = self.network(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
            tokens = _sample(output.logits[:, -1], temperature, generator)
            for row in list(unfinished):
                token = int(tokens[row])
                answers[row].append(token)
                if token == self.tokenizer.eos_token_id or is_finished(self._text(answers[row])):
                    unfinished.remove(row)
            if not unfinished:
                break
            cache, mask = output.cache, inputs["attention_mask"]
            inputs = {
                "input_ids": tokens[:, None].to(self.device),
                "attention_mask": torch.cat([mask, mask[:, -1:]], dim=1),
                "position_ids": inputs["position_ids"][:, -1:] + 1,
            }
        return [self._text(answer) for answer in answers]

    def _text(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))


def _sample(logits: Tensor, temperature: float, generator: torch.Generator) -> Tensor:
    if temperature == 0:
        return logits.argmax(-1).cpu()
    cumulative = (logits.float() / temperature).softmax(-1).cumsum(-1)
    draws = torch.rand(len(logits), 1, generator=generator).to(logits.device)
    return torch.searchsorted(cumulative, draws * cumulative[:, -1:])[:, 0].cpu()
