"""PALM's forecaster (Kim et al., 2024, section 3.4)."""

from dataclasses import dataclass
from functools import cached_property

from egocast.anticipation.exemplars import Embed, ExemplarPool, embed_pasts
from egocast.anticipation.forecaster import Forecast, Past
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.prompts import write_prompt
from egocast.anticipation.settings import ExemplarSettings
from egocast.anticipation.wording import Wording
from egocast.core.windows import ForecastSettings
from egocast.storage.identity import identify


@dataclass(frozen=True)
class PALM:
    """Asks a language model K times, each time with other exemplars."""

    protocol: ForecastSettings
    wording: Wording
    pool: ExemplarPool
    embed: Embed
    exemplars: ExemplarSettings
    llm: LanguageModel
    temperature: float
    seed: int

    def __call__(self, past: Past) -> Forecast:
        length = self.protocol.length
        chosen = self.pool.choose(
            embed_pasts(self.embed, self.wording, [past.actions])[0],
            prompts=self.protocol.futures,
            count=self.exemplars.count,
            relevance=self.exemplars.relevance,
            excluded_video=past.training_video,
        )
        answers = self.llm.complete(
            [write_prompt(self.wording, exemplars, past.actions, length) for exemplars in chosen],
            temperature=self.temperature,
            seed=int(identify(self.seed, past.actions)[:15], 16),
            max_tokens=length * self._most_tokens_per_action,
            is_finished=lambda answer: "." in answer or answer.count(",") >= length,
        )
        parse = AnswerParser(self.wording)
        parsed = [
            parse(answer, last_observed=past.actions[-1], length=length) for answer in answers
        ]
        return Forecast(
            tuple(each.future for each in parsed), sum(each.repaired for each in parsed)
        )

    @cached_property
    def _most_tokens_per_action(self) -> int:
        return 1 + sum(
            max(len(self.llm.tokenizer.tokenize(f" {word}")) for word in words)
            for words in (self.wording.verbs, self.wording.nouns)
        )
