"""Tuning PALM's language model with LoRA, with the loss on the answer alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from egocast.anticipation.exemplars import ExemplarPool
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.prompts import write_answer, write_prompt
from egocast.anticipation.settings import ExemplarSettings, LoRASettings
from egocast.anticipation.wording import Wording
from egocast.training.loop import Objective

# Training draws one of this many sets of exemplars, as a forecast's K prompts do.
EXEMPLAR_SETS = 5


class Lesson(NamedTuple):
    tokens: list[int]
    answer_length: int


class LoRAObjective(Objective[Lesson]):
    def __init__(
        self,
        settings: LoRASettings,
        llm: LanguageModel,
        wording: Wording,
        pool: ExemplarPool,
        exemplars: ExemplarSettings,
    ) -> None:
        from peft import LoraConfig, get_peft_model  # Takes seconds to import.

        super().__init__()
        self.llm, self.wording, self.pool, self.exemplars = llm, wording, pool, exemplars
        self.num_examples = len(pool)
        config = LoraConfig(
            task_type="CAUSAL_LM",
            target_modules="all-linear",
            r=settings.rank,
            lora_alpha=settings.alpha,
            lora_dropout=settings.dropout,
        )
        self.network = get_peft_model(llm.network, config)

    def example(self, index: int, rng: np.random.Generator) -> Lesson:
        past, future = self.pool[index]
        *_, exemplars = self.pool.choose(
            self.pool.embeddings[index],
            prompts=1 + int(rng.integers(EXEMPLAR_SETS)),
            count=self.exemplars.count,
            relevance=self.exemplars.relevance,
            excluded_video=int(self.pool.videos[index]),
        )
        prompt = write_prompt(self.wording, exemplars, past, len(future))
        # Tokenised whole, the answer is split as the exemplars' answers are.
        alone, whole = self.llm.tokenizer([prompt, prompt + write_answer(self.wording, future)])[
            "input_ids"
        ]
        return Lesson([*whole, self.llm.tokenizer.eos_token_id], len(whole) + 1 - len(alone))

    def forward(self, examples: Sequence[Lesson]) -> Tensor:
        inputs = self.llm.pad([example.tokens for example in examples])
        longest = max(example.answer_length for example in examples)
        logits = self.network(**inputs, use_cache=False, logits_to_keep=longest + 1).logits
        losses = functional.cross_entropy(
            logits[:, :-1].flatten(0, 1).float(),
            inputs["input_ids"][:, -longest:].flatten(),
            reduction="none",
        ).view(len(examples), longest)
        means = [
            row[-example.answer_length :].mean()
            for row, example in zip(losses, examples, strict=True)
        ]
        return torch.stack(means).mean()

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(str(folder), save_embedding_layers=False)
