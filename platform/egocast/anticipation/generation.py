"""Generating answers with a language model in this process."""

import random
from collections.abc import Sequence
from itertools import compress

import torch
from torch import Tensor

from egocast.anticipation.completion import Completion, Decoding, Request
from egocast.anticipation.grammar import TokenGrammar
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.packing import narrow_head, pack_linears
from egocast.anticipation.reading import Reading, attends_to_all


class LocalCompleter:
    def __init__(self, llm: LanguageModel, decoding: Decoding) -> None:
        """It takes `llm` over: afterwards that can neither learn nor answer in another way."""
        self.llm, self.decoding = llm, decoding
        self.grammar = TokenGrammar(decoding.wording, decoding.length, llm.continuation)
        if attends_to_all(llm):
            if decoding.is_constrained:
                narrow_head(llm.network, self.grammar.tokens)
            pack_linears(llm.network)

    @torch.inference_mode()
    def __call__(self, requests: Sequence[Request]) -> list[Completion]:
        limit = self.grammar.most_tokens
        # A prompt is read once, however many answers it is asked for.
        numbers: dict[Sequence[str], int] = {}
        asked = [numbers.setdefault(tuple(each.prompts), len(numbers)) for each in requests]
        prompts, shortened = zip(
            *(self.llm.fit(forms, answer_tokens=limit) for forms in numbers), strict=True
        )
        answers = [_Answer(self, request.seed) for request in requests]
        reading = Reading(self.llm, len(prompts))
        growing, rows, runs = answers, asked, list(prompts)
        for _ in range(limit):
            logits = reading.read(runs)
            runs = [
                answer.extend(logits[row], takes_forced=reading.allows_gaps)
                for answer, row in zip(growing, rows, strict=True)
            ]
            goes_on = [not answer.is_finished for answer in growing]
            growing, rows = list(compress(growing, goes_on)), list(compress(rows, goes_on))
            runs = list(compress(runs, goes_on))
            if not growing:
                break
            reading.keep(rows)
            rows = list(range(len(rows)))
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

    def extend(self, logits: Tensor, *, takes_forced: bool) -> list[int]:
        """Add a token, and perhaps those that have to follow it. Returns what was added."""
        start = len(self.tokens)
        if self.decoding.is_constrained:
            self._take(self.allowed[self._sample(logits[self.allowed])])
            while takes_forced and len(self.allowed) == 1:
                self._take(self.allowed[0])
        else:
            self.tokens.append(self._sample(logits))
            has_ended = self.tokens[-1] == self.tokenizer.eos_token_id or "." in self.text
            self.is_finished = has_ended or self.text.count(",") >= self.decoding.length
        return self.tokens[start:]

    def _take(self, token: int) -> None:
        self.tokens.append(token)
        try:
            self.allowed = self.walk.send(token)
        except StopIteration:
            self.allowed, self.is_finished = [], True

    def _sample(self, logits: Tensor) -> int:
        if self.decoding.temperature == 0:
            return int(logits.argmax())
        cumulative = (logits.double() / self.decoding.temperature).softmax(0).cumsum(0)
        return int(torch.searchsorted(cumulative, self.random.random() * cumulative[-1]))
