"""PALM's prompt: an instruction, exemplars from training, and the query."""

from collections.abc import Sequence
from dataclasses import dataclass

from egocast.anticipation.exemplars import Exemplar
from egocast.anticipation.forecaster import Past
from egocast.anticipation.settings import Content
from egocast.anticipation.wording import Wording
from egocast.core.actions import Future

INSTRUCTION = "Predict a person's next {length} actions from their past."


@dataclass(frozen=True)
class Prompter:
    wording: Wording
    content: Content
    length: int

    def describe(self, past: Past) -> str:
        lines = []
        if self.content != "actions":
            lines.append(f"Seen: {'; '.join(past.captions)}.")
        if self.content != "captions":
            lines.append(f"Past: {self.wording.sentence(past.actions)}")
        return "\n".join(lines)

    def answer(self, future: Future) -> str:
        return " " + self.wording.sentence(future)

    def prompts(self, exemplars: Sequence[Exemplar], past: Past) -> list[str]:
        """Return the whole prompt, and then ever shorter ones, down to the query alone.

        The best exemplar goes nearest to the query, and is the last to be dropped.
        """
        solved = [
            self._question(each.past) + self.answer(each.future) for each in reversed(exemplars)
        ]
        instruction, query = INSTRUCTION.format(length=self.length), self._question(past)
        return [
            "\n\n".join([instruction, *solved[dropped:], query])
            for dropped in range(len(solved) + 1)
        ]

    def _question(self, past: Past) -> str:
        return f"{self.describe(past)}\nFuture:"
