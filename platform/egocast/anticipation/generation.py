"""Generating answers with a language model in this process."""

import random
from collections.abc import Sequence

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
        limit = self.grammar.most_tokens
        prompts, shortened = zip(
            *(self.llm.fit(each.prompts, answer_tokens=limit) for each in requests), strict=True
        )
        answers = [_Answer(self, request.seed) for request in requests]
        inputs, cache = self.llm.pad(prompts), None
        for _ in range(limit):
            output = self.llm.network(**inputs, cache=cache, use_cache=True, logits_to_keep=1)
            tokens = [
                answer.extend(logits)
                for answer, logits in zip(answers, output.logits[:, -1].cpu(), strict=True)
            ]
            if all(answer.is_finished for answer in answers):
                break
            cache, mask = output.cache, inputs["attention_mask"]
            inputs = {
                "input_ids": torch.tensor(tokens, device=mask.device)[:, None],
                "attention_mask": torch.cat([mask, mask[:, -1:]], dim=1),
                "position_ids": inputs["position_ids"][:, -1:] + 1,
            }
        return [
            Completion(answer.text, cut) for answer, cut in zip(answers, shortened, strict=True)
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

    def extend(self, logits: Tensor) -> int:
        """Choose and return the next token. A finished answer repeats its last."""
        if self.is_finished:
            return self.tokens[-1]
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
        return self.tokens[-1]

    def _sample(self, logits: Tensor) -> int:
        if self.decoding.temperature == 0:
            return int(logits.argmax())
        cumulative = (logits.double() / self.decoding.temperature).softmax(0).cumsum(0)
        return int(torch.searchsorted(cumulative, self.random.random() * cumulative[-1]))
