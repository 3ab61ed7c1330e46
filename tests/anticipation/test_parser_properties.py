from hypothesis import given
from hypothesis import strategies as st

from egocast.anticipation.parsing import AnswerParser
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Taxonomy

VERBS = ("turn", "turn on, slowly", "NA", "洗う", "налить")
NOUNS = ("007", "NA", "tape measure", "No. 5 (red)", "茶碗")
WORDING = Wording(Taxonomy(VERBS, NOUNS))
ACTIONS = st.builds(Action, st.integers(0, len(VERBS) - 1), st.integers(0, len(NOUNS) - 1))
FUTURES = st.lists(ACTIONS, min_size=1, max_size=6)


@given(FUTURES, st.integers(1, 8), st.text())
def test_an_answer_is_cut_or_padded_whatever_follows_its_full_stop(future, length, rest):
    parsed = AnswerParser(WORDING)(
        WORDING.sentence(future) + rest, last_observed=Action(0, 0), length=length
    )
    assert list(parsed.future) == (future + future[-1:] * length)[:length]
    assert parsed.repaired == (len(future) < length)


@given(FUTURES, st.sampled_from([str.upper, str.title]), st.sampled_from([" ", " the ", "_"]))
def test_capitals_and_small_words_change_no_action(future, case, between):
    # A word that is both a verb and a noun would be read as either.
    future = [action._replace(noun_id=0) if action.noun_id == 1 else action for action in future]
    answer = ", ".join(case(WORDING.phrase(action).replace(" ", between)) for action in future)
    parsed = AnswerParser(WORDING)(answer, last_observed=Action(0, 0), length=len(future))
    assert list(parsed.future) == future
