from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from egocast.core.actions import Action
from egocast.core.progress import ignore
from egocast.core.windows import context_windows
from egocast.perception.features import Track
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import MTCNSettings, RescoringSettings
from egocast.training.loop import fit

HEADS = Heads(3, 4)
ONE_HEAD = Heads(3, 4, tuple(Action(verb, noun) for verb in range(3) for noun in range(4)))
SMALL = {"width": 32, "feedforward": 32, "window": 3, "learning_rate": 5e-3, "max_steps": 120}


def video(seed, length=60):
    """Random actions. The picture shows the noun, and the sound the verb."""
    rng = np.random.default_rng(seed)
    labels = rng.integers([3, 4], size=(length, 2))
    noisy = np.eye(4)[labels.T][:, :, None] + 0.1 * rng.normal(size=(2, length, 2, 4))
    audio, picture = (
        Track(each, torch.ones(length, dtype=torch.bool)) for each in torch.tensor(noisy).float()
    )
    return {"video": picture, "audio": audio}, [Action(*pair) for pair in labels.tolist()]


def untrained(**settings):
    features, actions = video(0)
    torch.manual_seed(0)
    return MTCNObjective(MTCNSettings(**SMALL | settings), HEADS, [features], [actions])


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"window": 1},
        {"online": True},
        {"positions": "relative"},
        {"positions": "fourier", "mixup": 0},
        {"summary": "action", "shared_layers": True, "layers": 3},
        {"optimizer": "sgd", "schedule": "steps", "learning_rate": 0.1, "max_steps": 400},
    ],
    ids=str,
)
def test_every_variant_learns_to_name_its_target_among_random_neighbours(tmp_path, variant):
    settings = MTCNSettings(**SMALL | variant)
    heads = ONE_HEAD if settings.summary == "action" else HEADS
    features, actions = video(0, length=400)
    objective = partial(MTCNObjective, settings, heads, [features], [actions])
    fit(objective, tmp_path, ignore, recipe=settings, seed=0, precision="fp32")
    assert accuracy(tmp_path) > 0.9


def accuracy(folder):
    features, truth = video(1)
    recognized = Recognizer.load(folder, None, RescoringSettings(), "fp32").recognize(
        features, len(truth)
    )
    return np.mean([ours == true for ours, true in zip(recognized.actions, truth, strict=True)])


def test_the_loss_is_equation_5():
    objective = untrained(beta=0.7, mixup=0, dropout=0, input_dropout=0, audio_dropout=0, alone=0)
    (features, actions), model = video(0), objective.model
    verbs, nouns = torch.tensor(actions[4:7]).T
    projected = model.project({name: each.clips[None, 4:7, 1:] for name, each in features.items()})
    output = model(projected, torch.ones(1, 3, 2, dtype=torch.bool))
    main = cross_entropy(output.logits[0, :3], verbs[1]) + cross_entropy(
        output.logits[0, 3:], nouns[1]
    )
    auxiliary = sum(
        cross_entropy(tokens[:, :3], verbs, reduction="sum")
        + cross_entropy(tokens[:, 3:], nouns, reduction="sum")
        for tokens in output.token_logits[0, :, :, 0]
    )
    torch.testing.assert_close(
        objective(torch.tensor([5]), torch.full((1, 9), 0.9)), 0.7 * main + 0.3 * auxiliary
    )


def test_masked_audio_is_neither_heard_nor_attended_to():
    model: MTCN = untrained().model.eval()
    features, _ = video(1, length=5)
    windows = context_windows(range(5), 4, size=3, position=1)
    muted = features | {"audio": Track(features["audio"].clips, torch.zeros(5, dtype=torch.bool))}
    heard, masked, absent = (
        model.score(each, windows, "fp32")
        for each in (features, muted, {"video": features["video"]})
    )
    torch.testing.assert_close(masked.scores, absent.scores)
    assert not torch.allclose(heard.scores, masked.scores)
    assert masked.attention.shape == (5, 2, 2, 3)
    assert masked.attention[:, :, 0].min() > 0
    assert not masked.attention[:, :, 1].any()


def test_features_too_large_to_copy_are_read_from_their_videos(monkeypatch):
    def loss():
        features, actions = zip(video(0, length=7), video(1, length=9), strict=True)
        del features[0]["audio"]
        torch.manual_seed(0)
        objective = MTCNObjective(MTCNSettings(**SMALL), HEADS, features, actions)
        chances = torch.rand(16, objective.num_chances)
        return objective.is_replayable, objective(torch.arange(16), chances).item()

    copied = loss()
    monkeypatch.setattr("egocast.perception.feature_table.MOST_BYTES_COPIED", 0)
    assert (copied, loss()) == ((True, copied[1]), (False, copied[1]))
