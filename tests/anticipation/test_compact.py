import itertools
from functools import partial

import numpy as np
import pytest
import torch

from egocast.anticipation.compact import CompactModel, CompactSampler, CompactSpec
from egocast.anticipation.compact_training import CompactObjective
from egocast.anticipation.forecaster import Past
from egocast.anticipation.settings import CompactSettings
from egocast.core.actions import Action
from egocast.core.progress import ignore
from egocast.perception.features import Track
from egocast.recognition.copying import sure_beliefs
from egocast.training.loop import fit


def spec(num_nouns, length, **settings):
    settings = CompactSettings(width=32, max_steps=150, **settings)
    return CompactSpec(
        settings=settings, num_verbs=2, num_nouns=num_nouns, observed=3, length=length
    )


def train(folder, wanted, *data):
    objective = partial(CompactObjective, wanted, *data)
    fit(objective, folder, ignore, recipe=wanted.settings, seed=0, precision="fp32")
    return CompactSampler(folder, temperature=0.5, seed=0)


def commonest(samples):
    futures, counts = np.unique(samples.futures, axis=0, return_counts=True)
    return [tuple(pair) for pair in futures[counts.argmax()].tolist()]


@torch.no_grad()
def test_futures_are_sampled_as_often_as_the_trained_model_says():
    torch.manual_seed(0)
    model = CompactModel(spec(num_nouns=2, length=3)).eval()
    for weights in model.parameters():
        weights *= 2
    past = torch.rand(3, 2, 2).softmax(-1).flatten(1)
    futures = torch.tensor(list(itertools.product([0, 1], repeat=6))).view(-1, 3, 2)
    beliefs = torch.cat([past.expand(64, -1, -1), sure_beliefs(futures[:, :-1], [2, 2])], 1)
    following = torch.cat([futures[:, :2], futures], 1)
    states = model.read(beliefs, torch.zeros(64, 5), None)
    expected = model(states, beliefs, following)[:, 2:].sum(1).exp()

    samples = model.sample(past, states[0, :3], torch.rand(3, 2, 40_000, 1), temperature=1)

    found = (samples == futures[:, None]).flatten(2).all(2).float().mean(1)
    assert expected.max() > 0.05
    torch.testing.assert_close(found, expected, atol=0.008, rtol=0)


def test_it_copies_a_noun_that_it_never_saw_from_a_past_of_any_length(tmp_path):
    """Each thing is taken and then put, twice."""
    nouns = np.random.default_rng(0).integers(30, size=400).tolist()
    video = [Action(verb, noun) for noun in nouns for verb in (0, 1, 0, 1)]
    sampler = train(tmp_path, spec(num_nouns=40, length=2), [video])
    pasts = [Past((Action(1, 3), Action(0, 35), Action(1, 35))), Past((Action(0, 38),))]
    whole, short = sampler(pasts, 50)
    assert (commonest(whole), commonest(short)[0]) == ([(0, 35), (1, 35)], (1, 38))
    assert np.array_equal(sampler(pasts[::-1], 50)[1].futures, whole.futures)


@pytest.mark.parametrize("sees", ["labels", "probabilities", "features"])
def test_it_learns_what_a_recognisers_mistakes_mean(tmp_path, sees):
    """Every video stays with one of two nouns. The recogniser shows which only in what it sees."""
    nouns = [0, 1] * 20
    percentages = {
        "labels": [[100, 0, 0, 100, 0], [100, 0, 0, 0, 100]],
        "probabilities": [[100, 0, 10, 0, 90], [100, 0, 0, 45, 55]],
        "features": [[100, 0, 0, 0, 100]] * 2,
    }[sees]
    beliefs = torch.tensor(percentages, dtype=torch.uint8)[nouns].repeat_interleave(6, 0)
    tracks = [
        Track(torch.eye(2)[noun].repeat(6, 1, 4), torch.ones(6, dtype=bool)) for noun in nouns
    ]
    videos = [[Action(0, noun)] * 6 for noun in nouns]
    wanted = spec(num_nouns=3, length=1, sees=sees)
    sampler = train(tmp_path, wanted, videos, beliefs, tracks if sees == "features" else [])
    for noun, own in enumerate(percentages):
        actions, features = (
            (Action(0, int(np.argmax(own[2:]))),) * 3,
            tracks[noun].clips[:3, 0].numpy(),
        )
        past = Past(actions, beliefs=np.array([own] * 3, np.uint8), features=features)
        recognized, true = sampler([past, Past((Action(0, noun),) * 3)], 30)
        assert commonest(recognized) == commonest(true) == [(0, noun)]
