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
from egocast.recognition.action_lm import ActionLMSpec, MaskedLM, load_action_lm
from egocast.recognition.action_lm_training import ActionLMObjective, count_ngrams
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.rescoring import beam_search, rescore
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


def contexts(count):
    return torch.from_numpy(context_windows(range(count), count - 1, size=3, position=1))


@pytest.fixture(
    params=[{"scheduled_sampling": 0.2}, {"kind": "bilstm"}, {"kind": "ngram"}], ids=str
)
def knows_the_routine(request, tmp_path):
    wanted = spec(**request.param)
    if wanted.settings.kind == "ngram":
        count_ngrams(wanted, [ROUTINE], tmp_path)
    else:
        objective = partial(ActionLMObjective, wanted, [ROUTINE])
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
        beams = rescore(model, scores, contexts(3), beams=len(SEQUENCES), precision="fp32")
        assert beams.choose(weight)[1].tolist() == SEQUENCES[best, 1].tolist()


def test_rescoring_mends_a_doubtful_action_but_leaves_the_edges(knows_the_routine):
    truth = torch.tensor(ROUTINE[:5])
    logits = 6 * torch.cat([torch.eye(2)[truth[:, 0]], torch.eye(3)[truth[:, 1]]], 1)
    logits[[2, 4], 1] = 6.2  # The wrong verb, by a little.
    beams = rescore(
        knows_the_routine, HEADS.normalize(logits), contexts(5), beams=10, precision="fp32"
    )
    assert (beams.choose(0) == truth).all(1).tolist() == [True, True, False, True, False]
    assert (beams.choose(0.15) == truth).all(1).tolist() == [True, True, True, True, False]


def test_true_neighbours_let_the_language_model_answer_alone(knows_the_routine):
    truth = torch.tensor(ROUTINE[:8])
    beams = rescore(
        knows_the_routine, random_scores(0, 8), contexts(8), beams=6, precision="fp32", truth=truth
    )
    assert beams.choose(1)[1:-1].tolist() == truth[1:-1].tolist()


def test_the_answer_ranks_first_and_keeps_its_own_probability():
    scores = torch.tensor([[0.7, 0.3, 0.5, 0.4, 0.1]]).log()
    recognitions = Recognitions.from_scores(HEADS, scores, answers=torch.tensor([[1, 1]]))
    assert recognitions.ranked[0].tolist() == [[1, 1], [0, 0], [0, 1], [1, 0], [0, 2], [1, 2]]
    assert recognitions.scores == [0.12]
    assert [int(each.argmax()) for each in recognitions.ranking_scores()] == [1, 1, 0]


@pytest.mark.parametrize("online", [False, True])
def test_a_past_is_recognised_as_if_the_video_ended_there(online):
    torch.manual_seed(0)
    settings = MTCNSettings(width=32, window=5, online=online, embedding_std=0.01)
    mtcn = MTCN(MTCNSpec(settings=settings, heads=HEADS, feature_widths={"video": 8})).eval()
    language = MaskedLM(spec(window=5).model_copy(update={"target": settings.target})).eval()
    recognizer = Recognizer(mtcn, language, RescoringSettings(weight=0.5), "fp32")
    clips, present = 20 * torch.randn(40, 2, 8), torch.ones(40, dtype=torch.bool)
    pasts = [slice(stop - 8, stop) for stop in range(8, 41)]

    recognized = recognizer.recognize_pasts(
        {"video": Track(clips, present)}, [range(past.stop) for past in pasts], 8
    )

    for past, actions in zip(pasts, recognized, strict=True):
        cut = {"video": Track(clips[: past.stop], present[: past.stop])}
        assert list(actions) == recognizer.recognize(cut, past.stop).actions[past]
    whole = recognizer.recognize({"video": Track(clips, present)}, 40).actions
    assert ([tuple(whole[past]) for past in pasts] == recognized) == online
