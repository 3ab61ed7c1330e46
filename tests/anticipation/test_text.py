import pytest
from hypothesis import given
from hypothesis import strategies as st

from egocast.anticipation.exemplars import Exemplar
from egocast.anticipation.forecaster import Past
from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.prompts import Prompter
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
    answer = wording.sentence(future)
    assert AnswerParser(wording)(answer, last_observed=LAST, length=len(future)) == (future, False)


def test_ego4d_names_are_shortened_unless_they_would_collide():
    names = ("take_(pick,_grab)", "turn_off", "bat_(sports)", "bat_(tool)")
    assert Wording(Taxonomy(names, names)).verbs == ["take", "turn-off", "bat-sports", "bat-tool"]


def test_a_users_label_keeps_its_case_and_what_it_has_in_brackets():
    wording = Wording(Taxonomy(("Lift", "lift"), ("cup (blue)", "NA")))
    assert (wording.verbs, wording.nouns) == (["Lift", "lift-2"], ["cup-blue", "NA"])
    parsed = AnswerParser(wording)(" LIFT na.", last_observed=LAST, length=1)
    assert parsed == ((Action(0, 1),), False)


def test_a_prompt_loses_its_worst_exemplar_first_and_never_its_query():
    best = Exemplar(Past((Action(1, 2),)), future=(Action(2, 0), Action(0, 1)))
    worst = Exemplar(Past((Action(2, 2),)), future=(LAST, LAST))
    whole, shorter, shortest = Prompter(WORDING, "actions", 2).prompts([best, worst], Past((LAST,)))
    instruction = "Predict a person's next 2 actions from their past.\n\n"
    solved = "Past: turn-on water.\nFuture: water tape, turn tape-measure.\n\n"
    assert shortest == instruction + "Past: turn tape.\nFuture:"
    assert shorter == instruction + solved + "Past: turn tape.\nFuture:"
    assert whole.startswith(instruction + "Past: water water.")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("captions", "Seen: a tap; a roll."),
        ("both", "Seen: a tap; a roll.\nPast: turn tape, turn tape."),
    ],
)
def test_a_past_is_described_by_its_captions_too(content, expected):
    assert (
        Prompter(WORDING, content, 2).describe(Past((LAST, LAST), ("a tap", "a roll"))) == expected
    )
