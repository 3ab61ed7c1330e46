import itertools
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from egocast.core.actions import Action
from egocast.core.progress import ignore
from egocast.core.windows import context_windows
from egocast.perception.features import Track
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.copy_lm import CopyLM, CopyLMObjective
from egocast.recognition.heads import Heads
from egocast.recognition.loading import load_action_lm
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lm_training import PaperLMObjective, count_ngrams
from egocast.recognition.paper_lms import MaskedLM
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.rescoring import beam_search, fuse, rescore
from egocast.recognition.settings import ActionLMSettings, MTCNSettings, RescoringSettings
from egocast.training.loop import fit

HEADS = Heads(2, 3)
ACTIONS = [Action(verb, noun) for verb in range(2) for noun in range(3)]
ROUTINE = ACTIONS[:4] * 10
SEQUENCES = torch.tensor(list(itertools.product(ACTIONS, repeat=3)))


def spec(window=3, **settings):
    settings = ActionLMSettings(
        width=32, feedforward=32, learning_rate=5e-3, max_steps=100, **settings
    )
    return ActionLMSpec(settings=settings, heads=HEADS, window=window, target=window // 2)


def random_scores(seed, count):
    return HEADS.normalize(torch.randn(count, 5, generator=torch.Generator().manual_seed(seed)))


def exhaustive(scores):
    return HEADS.log_probability(scores.expand(len(SEQUENCES), -1, -1), SEQUENCES).sum(1)


def answers(model, scores, truth=None, **settings):
    settings = RescoringSettings(**settings)
    rated = rescore(model, scores, contexts(len(scores)), settings, "fp32", truth=truth)
    return fuse(HEADS, scores, rated, settings).ranked[:, 0]


def contexts(count):
    return torch.from_numpy(context_windows(range(count), count - 1, size=3, position=1))


@pytest.fixture(
    scope="module",
    params=[
        {},
        {"kind": "masked", "scheduled_sampling": 0.2},
        {"kind": "bilstm"},
        {"kind": "ngram"},
    ],
    ids=str,
)
def knows_the_routine(request, tmp_path_factory):
    wanted, tmp_path = spec(**request.param), tmp_path_factory.mktemp("lm")
    if wanted.settings.kind == "ngram":
        count_ngrams(wanted, [ROUTINE], tmp_path)
    else:
        objective = partial(
            CopyLMObjective if wanted.settings.kind == "copy" else PaperLMObjective,
            wanted,
            [ROUTINE],
        )
        fit(objective, tmp_path, ignore, recipe=wanted.settings, seed=0, precision="fp32")
    return load_action_lm(tmp_path)


@given(st.integers(0, 10_000), st.integers(1, 250))
def test_beam_search_equals_exhaustive_search(seed, count):
    scores = random_scores(seed, 3)
    sequences, totals = beam_search(HEADS, scores[None], count)
    torch.testing.assert_close(totals[0], exhaustive(scores).sort(descending=True).values[:count])
    torch.testing.assert_close(
        HEADS.log_probability(scores.expand(totals.shape[1], -1, -1), sequences[0]).sum(1),
        totals[0],
    )
    assert len(sequences[0].unique(dim=0)) == min(count, len(SEQUENCES))


@pytest.mark.parametrize("weight", [0, 0.3, 0.9])
def test_a_beam_that_holds_everything_finds_the_best_sequence_by_equation_6(weight):
    torch.manual_seed(0)
    model = MaskedLM(spec()).eval()
    for seed in range(10):
        scores = random_scores(seed, 3)
        best = (
            weight * model.log_likelihood(SEQUENCES) + (1 - weight) * exhaustive(scores)
        ).argmax()
        found = answers(model, scores, kind="beam", beams=len(SEQUENCES), weight=weight)
        assert found[1].tolist() == SEQUENCES[best, 1].tolist()


@pytest.mark.parametrize("network", [MaskedLM, CopyLM])
def test_a_sequence_is_as_likely_as_its_actions_masked_in_turn(network):
    model, expected = network(spec()).eval(), 0
    for place in range(3):
        places = torch.full((len(SEQUENCES),), place)
        beliefs = model.believe(model.hide(SEQUENCES, places))
        expected += model.rate(beliefs, places, SEQUENCES[:, place, None])[:, 0]
    torch.testing.assert_close(model.log_likelihood(SEQUENCES), expected)


def test_a_beam_mends_a_doubtful_action_and_the_posterior_does_at_the_edges_too(knows_the_routine):
    truth = torch.tensor(ROUTINE[:5])
    logits = 6 * torch.cat([torch.eye(2)[truth[:, 0]], torch.eye(3)[truth[:, 1]]], 1)
    logits[[2, 4], 1] = 6.2  # The wrong verb, by a little.

    def right(**settings):
        found = answers(knows_the_routine, HEADS.normalize(logits), **settings)
        return (found == truth).all(1).tolist()

    assert right(weight=0) == [True, True, False, True, False]
    assert right(kind="beam") == [True, True, True, True, False]
    # An n-gram model has never seen a hidden neighbour.
    assert right() == [True] * 4 + [knows_the_routine.spec.settings.kind != "ngram"]


@pytest.mark.parametrize("kind", ["beam", "posterior"])
def test_true_neighbours_let_the_language_model_answer_alone(knows_the_routine, kind):
    truth = torch.tensor(ROUTINE[:8])
    found = answers(knows_the_routine, random_scores(0, 8), truth, kind=kind, beams=6, weight=1)
    assert found[1:-1].tolist() == truth[1:-1].tolist()


def test_posterior_probabilities_stay_probabilities_that_agree():
    scores, settings = random_scores(0, 8), RescoringSettings()
    rated = rescore(CopyLM(spec()).eval(), scores, contexts(8), settings, "fp32")
    fused = fuse(HEADS, scores, rated, settings)
    expected = (0.25 * rated.language + 0.75 * rated.mtcn).softmax(1).sort(descending=True).values
    torch.testing.assert_close(fused.probabilities, expected)
    verbs = torch.zeros(8, 2).scatter_add(1, fused.ranked[..., 0], expected)
    torch.testing.assert_close(fused.verbs, verbs)


@pytest.mark.parametrize(
    "actions", [None, tuple(Action(v, n) for v in range(2) for n in range(40))]
)
def test_the_copy_model_copies_nouns_that_it_never_saw(tmp_path, actions):
    """Each thing is taken and then put."""
    nouns = torch.randint(30, (600,), generator=torch.Generator().manual_seed(0)).tolist()
    wanted = spec().model_copy(update={"heads": Heads(2, 40, actions)})
    objective = partial(CopyLMObjective, wanted, [[Action(v, n) for n in nouns for v in (0, 1)]])
    fit(objective, tmp_path, ignore, recipe=wanted.settings, seed=0, precision="fp32")
    windows = wanted.heads.encode([Action(*pair) for pair in [(0, 35), (1, 35), (0, 38), (1, 38)]])
    guesses = load_action_lm(tmp_path).guess_targets(windows.unfold(0, 3, 1).mT)
    assert guesses.actions == [(1, 35), (0, 38)]
    torch.testing.assert_close(guesses.verbs.sum(1), torch.ones(2))


def test_the_answer_ranks_first_and_keeps_its_own_probability():
    scores = torch.tensor([[0.7, 0.3, 0.5, 0.4, 0.1]]).log()
    recognitions = Recognitions.from_scores(HEADS, scores, answers=torch.tensor([[1, 1]]))
    assert recognitions.ranked[0].tolist() == [[1, 1], [0, 0], [0, 1], [1, 0], [0, 2], [1, 2]]
    assert recognitions.scores == [0.12]
    assert [int(each.argmax()) for each in recognitions.ranking_scores()] == [1, 1, 0]


@pytest.mark.parametrize("kind", ["beam", "posterior"])
@pytest.mark.parametrize("online", [False, True])
def test_a_past_is_recognised_as_if_the_video_ended_there(online, kind):
    torch.manual_seed(0)
    settings = MTCNSettings(width=32, window=5, online=online, embedding_std=0.01)
    mtcn = MTCN(MTCNSpec(settings=settings, heads=HEADS, feature_widths={"video": 8})).eval()
    language = MaskedLM(spec(window=5).model_copy(update={"target": settings.target})).eval()
    recognizer = Recognizer(mtcn, language, RescoringSettings(kind=kind, weight=0.5), "fp32")
    clips, present = 20 * torch.randn(40, 2, 8), torch.ones(40, dtype=torch.bool)
    pasts = [slice(stop - 8, stop) for stop in range(8, 41)]

    recognized = recognizer.recognize_pasts(
        {"video": Track(clips, present)}, [range(past.stop) for past in pasts], 8
    )

    recognized = [tuple(each.actions) for each in recognized]
    for past, actions in zip(pasts, recognized, strict=True):
        cut = {"video": Track(clips[: past.stop], present[: past.stop])}
        assert list(actions) == recognizer.recognize(cut, past.stop).actions[past]
    whole = recognizer.recognize({"video": Track(clips, present)}, 40).actions
    assert ([tuple(whole[past]) for past in pasts] == recognized) == online


def test_an_action_with_no_neighbours_is_left_to_mtcn(knows_the_routine):
    for seed in range(10):
        scores = random_scores(seed, 1)
        assert answers(knows_the_routine, scores, weight=0.9).equal(HEADS.best(scores, 1)[0][0])


def test_among_new_neighbours_an_ngram_model_guesses_the_commonest(tmp_path):
    count_ngrams(spec(kind="ngram"), [[Action(1, 1)] * 5 + [Action(0, 2)]], tmp_path)
    unseen = torch.tensor([[Action(0, 0)] * 3])
    assert load_action_lm(tmp_path).guess_targets(unseen).actions == [Action(1, 1)]
