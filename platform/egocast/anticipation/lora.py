"""Tuning PALM's language model with LoRA, with the loss on the answer alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from egocast.anticipation.exemplars import ExemplarPool
from egocast.anticipation.llm import LanguageModel, import_peft
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.settings import LoRASettings
from egocast.core.compute import autocast
from egocast.training.objective import Objective

# Training draws one of this many sets of exemplars, as a forecast's K prompts do.
EXEMPLAR_SETS = 5
RELEVANCE = 0.5


class Lesson(NamedTuple):
    tokens: list[int]
    answer_length: int


class LoRAObjective(Objective):
    def __init__(
        self, settings: LoRASettings, llm: LanguageModel, prompter: Prompter, pool: ExemplarPool
    ) -> None:
        super().__init__()
        self.settings, self.llm, self.prompter, self.pool = settings, llm, prompter, pool
        self.num_examples, self.num_chances, self.has_shortened = len(pool.windows), 2, False
        if settings.gradient_checkpointing:
            # ZeRO-3 frees a layer's weights after use, which only the reentrant kind allows.
            llm.network.activation_checkpointing_enable(
                {"use_reentrant": settings.strategy == "zero3"}
            )
        peft = import_peft()
        config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            target_modules="all-linear",
            r=settings.rank,
            lora_alpha=settings.alpha,
            lora_dropout=settings.dropout,
        )
        self.network = peft.get_peft_model(llm.network, config)

    def lesson(self, index: int, chances: Sequence[float]) -> Lesson:
        windows, most = self.pool.windows, self.settings.exemplars
        past, future = windows[index]
        (sets,) = self.pool.choose(
            self.pool.embeddings[index, None],
            [past.training_video],
            prompts=1 + int(chances[0] * EXEMPLAR_SETS),
            count=min(most, 1 + int(chances[1] * most)),
            relevance=RELEVANCE,
        )
        answer = [
            *self.llm.continuation(self.prompter.answer(future)),
            self.llm.tokenizer.eos_token_id,
        ]
        prompts = self.prompter.prompts([windows[each] for each in sets[-1]], past)
        prompt, shortened = self.llm.fit(prompts, answer_tokens=len(answer))
        self.has_shortened |= shortened
        return Lesson(prompt + answer, len(answer))

    def note(self) -> str:
        return (
            "Some training prompts lost exemplars to fit the context." if self.has_shortened else ""
        )

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        with autocast("fp32"):  # Exemplars are chosen as they are for a forecast.
            examples = list(map(self.lesson, indices.tolist(), chances.tolist()))
        inputs = self.llm.pad([example.tokens for example in examples])
        tokens, lengths = inputs["input_ids"], [each.answer_length for each in examples]
        places = torch.arange(-tokens.shape[1], 0)
        is_answer = (places >= -torch.tensor(lengths)[:, None]).to(tokens.device)
        output = self.network(**inputs, use_cache=False, logits_to_keep=is_answer.roll(-1, 1))
        losses = functional.cross_entropy(
            output.logits.float(), tokens[is_answer], reduction="none"
        )
        return torch.stack([own.mean() for own in losses.split(lengths)]).mean()

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(str(folder), save_embedding_layers=False)
