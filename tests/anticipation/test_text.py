import pytest
from hypothesis import given
from hypothesis import strategies as st

from egocast.anticipation.exemplars import Exemplar
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.prompts import write_answer, write_prompt
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Taxonomy

WORDING = Wording(
    Taxonomy(verbs=("turn", "turn on", "water"), nouns=("tape", "tape measure", "water"))
)
LAST = Action(0, 0)


@pytest.mark.parametrize(
    ("answer", "expected", "repaired"),
    [
        (" turn-on water, water tape.", "turn-on water, water tape.", False),
        (" water water, turn tape. Past: water tape", "water water, turn tape.", False),
        (
            " turn on the tape measure, water tape, turn water",
            "turn-on tape-measure, water tape.",
            True,
        ),
        (" turn-on water, ___ tape.", "turn-on water, turn-on tape.", True),
        (" water, juggle.", "water tape, water tape.", True),
        (" water tape-measure.", "water tape-measure, water tape-measure.", True),
        ("", "turn tape, turn tape.", True),
    ],
)
def test_answers_are_read_by_the_papers_rules(answer, expected, repaired):
    parsed = AnswerParser(WORDING)(answer, last_observed=LAST, length=2)
    assert (WORDING.sentence(parsed.future), parsed.repaired) == (expected, repaired)


@given(st.text())
def test_any_text_gives_a_whole_future_of_known_actions(answer):
    future, _ = AnswerParser(WORDING)(answer, last_observed=LAST, length=4)
    assert len(future) == 4
    assert all(0 <= number < 3 for action in future for number in action)


@given(
    st.lists(st.text("aA ,.-2\n鍋", min_size=1, max_size=4), min_size=1, max_size=8, unique=True)
)
def test_any_labels_are_read_back_from_an_answer(names):
    wording = Wording(Taxonomy(tuple(names), tuple(names)))
    future = tuple(Action(number, len(names) - 1 - number) for number in range(len(names)))
    answer = write_answer(wording, future)
    assert AnswerParser(wording)(answer, last_observed=LAST, length=len(future)) == (future, False)


def test_a_prompt_ends_with_its_query():
    exemplar = Exemplar(past=(Action(1, 2),), future=(Action(2, 0), Action(0, 1)))
    assert write_prompt(WORDING, [exemplar], [LAST], length=2) == (
        "Predict a person's next 2 actions from their past ones.\n\n"
        "Past: turn-on water.\nFuture: water tape, turn tape-measure.\n\n"
        "Past: turn tape.\nFuture:"
    )
