"""PALM's prompt: an instruction, exemplars from training, and the query."""

from collections.abc import Sequence

from egocast.anticipation.exemplars import Exemplar
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action

INSTRUCTION = "Predict a person's next {length} actions from their past ones."


def write_prompt(
    wording: Wording, exemplars: Sequence[Exemplar], past: Sequence[Action], length: int
) -> str:
    """Return a prompt that stops where the answer begins. The best exemplar goes nearest to it."""
    solved = [
        _question(wording, exemplar.past) + write_answer(wording, exemplar.future)
        for exemplar in reversed(exemplars)
    ]
    return "\n\n".join([INSTRUCTION.format(length=length), *solved, _question(wording, past)])


def write_answer(wording: Wording, future: Sequence[Action]) -> str:
    return " " + wording.sentence(future)


def _question(wording: Wording, past: Sequence[Action]) -> str:
    return f"Past: {wording.sentence(past)}\nFuture:"
