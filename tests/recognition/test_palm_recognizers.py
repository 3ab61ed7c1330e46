from functools import partial

import numpy as np
import pytest
import torch

from egocast.core.actions import Action, Taxonomy
from egocast.core.progress import ignore
from egocast.core.windows import context_windows
from egocast.perception.features import Track
from egocast.recognition.heads import Heads
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.retrieval import RetrievalObjective
from egocast.recognition.settings import RescoringSettings, RetrievalSettings, VotingSettings
from egocast.recognition.voting import VotingObjective, VotingRecognizer, VotingSpec
from egocast.storage.pretrained import pin
from egocast.training.loop import fit

TAXONOMY = Taxonomy(("cut", "wash"), ("cup", "onion", "pan"))
ACTIONS = tuple(Action(verb, noun) for verb in range(2) for noun in range(3))


def video(seed, length=200):
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(ACTIONS), size=length)
    clips = torch.tensor(np.eye(8)[labels][:, None] + 0.1 * rng.normal(size=(length, 2, 8))).float()
    return {"video": Track(clips, torch.ones(length, dtype=torch.bool))}, [
        ACTIONS[each] for each in labels
    ]


def accuracy(make_objective, settings, folder):
    features, actions = video(0)
    fit(
        partial(make_objective, [features], [actions]),
        folder,
        ignore,
        recipe=settings,
        seed=0,
        precision="fp32",
    )
    features, truth = video(1)
    recognized = Recognizer.load(folder, None, RescoringSettings(), "fp32").recognize(
        features, len(truth)
    )
    return np.mean([ours == true for ours, true in zip(recognized.actions, truth, strict=True)])


@pytest.mark.parametrize("segments", [1, 4])
def test_the_voting_transformer_learns(tmp_path, segments):
    settings = VotingSettings(width=32, segments=segments, max_steps=100, learning_rate=5e-3)
    assert accuracy(partial(VotingObjective, settings, Heads(2, 3)), settings, tmp_path) > 0.95


def test_retrieval_learns_by_tuning_a_text_encoder(tmp_path, store):
    encoder = pin("model", "sentence-transformers/all-MiniLM-L6-v2", store)
    objective = partial(RetrievalObjective, encoder, TAXONOMY, Heads(2, 3, ACTIONS))
    assert accuracy(objective, RetrievalSettings(max_steps=30, learning_rate=3e-4), tmp_path) > 0.95


def test_each_run_that_holds_a_segment_votes_for_it_with_the_head_of_its_place():
    settings = VotingSettings(width=32, segments=3, samples=5)
    model = VotingRecognizer(
        VotingSpec(settings=settings, heads=Heads(2, 3), feature_width=8)
    ).eval()
    for head, noun in zip(model.classifiers, (0, 2, 2), strict=True):
        head.weight.data.zero_()
        head.bias.data = 99 * torch.eye(5)[[1, 2 + noun]].sum(0)
    scores = model.score(video(0)[0], context_windows([7], 199, size=5, position=2), "fp32").scores
    torch.testing.assert_close(scores.exp(), torch.tensor([[0, 1, 1 / 3, 0, 2 / 3]]))
