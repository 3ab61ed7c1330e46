"""Generating answers with a language model in this process."""

import random
from collections.abc import Sequence
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from egocast.anticipation.completion import Completion, Decoding, Request
from egocast.anticipation.grammar import TokenGrammar
from egocast.anticipation.llm import LanguageModel


class LocalCompleter:
    def __init__(self, llm: LanguageModel, decoding: Decoding) -> None:
        self.llm, self.decoding = llm, decoding
        self.grammar = TokenGrammar(decoding.wording, decoding.length, llm.continuation)

    @torch.inference_mode()
    def __call__(self, requests: Sequence[Request]) -> list[Completion]:
        limit, device = self.grammar.most_tokens, self.llm.device
        # A prompt is read once, however many answers it is asked for.
        numbers: dict[Sequence[str], int] = {}
        asked = [numbers.setdefault(tuple(each.prompts), len(numbers)) for each in requests]
        prompts, shortened = zip(
            *(self.llm.fit(forms, answer_tokens=limit) for forms in numbers), strict=True
        )
        answers = [_Answer(self, request.seed) for request in requests]
        inputs, cache = self.llm.pad(prompts), None
        growing, rows = answers, asked
        for _ in range(limit):
            output: Any = self.llm.network(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
            logits, cache = output.logits[:, -1].cpu(), output.cache
            for answer, row in zip(growing, rows, strict=True):
                answer.extend(logits[row])
            goes_on = [not answer.is_finished for answer in growing]
            growing, rows = list(compress(growing, goes_on)), list(compress(rows, goes_on))
            if not growing:
                break
            kept = torch.tensor(rows, device=device)
            if rows != list(range(len(logits))):
                cache.reorder_cache(kept)
            mask, rows = inputs["attention_mask"][kept], list(range(len(rows)))
            inputs = {
                "input_ids": torch.tensor(
                    [answer.tokens[-1:] for answer in growing], device=device
                ),
                "attention_mask": torch.cat([mask, mask[:, -1:]], dim=1),
                "position_ids": inputs["position_ids"][kept, -1:] + 1,
            }
        return [
            Completion(answer.text, shortened[number])
            for answer, number in zip(answers, asked, strict=True)
        ]


class _Answer:
    """One answer as it grows. It has a generator of its own, so its batch does not sway it."""

    def __init__(self, completer: LocalCompleter, seed: int) -> None:
        self.tokenizer, self.decoding = completer.llm.tokenizer, completer.decoding
        self.random = random.Random(seed)
        self.tokens: list[int] = []
        self.is_finished = False
        self.walk = completer.grammar.walk()
        self.allowed = next(self.walk)

    @property
    def text(self) -> str:
        return str(self.tokenizer.decode(self.tokens, skip_special_tokens=True))

    def extend(self, logits: Tensor) -> None:
        if self.decoding.is_constrained:
            self.tokens.append(self.allowed[self._sample(logits[self.allowed])])
            try:
                self.allowed = self.walk.send(self.tokens[-1])
            except StopIteration:
                self.is_finished = True
        else:
            self.tokens.append(self._sample(logits))
            has_ended = self.tokens[-1] == self.tokenizer.eos_token_id or "." in self.text
            self.is_finished = has_ended or self.text.count(",") >= self.decoding.length

    def _sample(self, logits: Tensor) -> int:
        if self.decoding.temperature == 0:
            return int(logits.argmax())
        cumulative = (logits.double() / self.decoding.temperature).softmax(0).cumsum(0)
        return int(torch.searchsorted(cumulative, self.random.random() * cumulative[-1]))
