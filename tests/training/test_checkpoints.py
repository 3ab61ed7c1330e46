"""A training that is interrupted and taken up again ends as one that never stopped."""

from contextlib import suppress

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from egocast.core.errors import EgocastError
from egocast.stages.executor import InlineExecutor
from egocast.stages.stage import stage
from egocast.storage.artifacts import Store
from egocast.training import checkpoints
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe

RECIPE = Recipe(epochs=4, batch_size=4, learning_rate=0.05)


class Noisy(Objective):
    """Has what a checkpoint could miss: dropout, chances, running statistics, a frozen layer."""

    num_examples, num_chances = 12, 3

    def __init__(self):
        super().__init__()
        frozen = nn.Embedding(12, 3).requires_grad_(False)
        self.layers = nn.Sequential(frozen, nn.Linear(3, 3), nn.Dropout(), nn.BatchNorm1d(3))

    def forward(self, indices, chances):
        return (self.layers(indices) - chances).square().mean()

    def save(self, folder):
        kept = {name: own for name, own in self.state_dict().items() if "0." not in name}
        save_file(kept, folder / "weights")


@stage("noisy", version=1)
def train(work, strategy):
    work.train(Noisy, RECIPE, seed=0, precision="fp32", strategy=strategy)


def interrupt(noisy, minutes, at_step):
    def report(update):
        if update.step == at_step:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        noisy.build(InlineExecutor(minutes), report)
    assert not noisy.is_done


def finish(noisy):
    events = []
    noisy.build(InlineExecutor(), lambda update: events.append(update.event))
    return list(filter(None, events))


@pytest.mark.parametrize("strategy", ["ddp", "zero2", "zero3"])
def test_it_ends_with_the_same_weights_and_curves(tmp_path, strategy):
    calm, troubled = (train(Store(tmp_path / name), strategy) for name in ("calm", "troubled"))
    assert finish(calm) == []
    interrupt(troubled, minutes=1e-9, at_step=6)
    assert finish(troubled) == ["Continuing from the checkpoint at step 5."]

    weights = (load_file(each.artifact.folder / "weights") for each in (calm, troubled))
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert troubled.history() == calm.history()
    assert not (troubled.artifact.root / "checkpoints").exists()


def test_the_end_of_an_epoch_is_kept_before_the_time_is_up(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "FEWEST_SECONDS_APART", 0)
    noisy = train(Store(tmp_path), "ddp")
    interrupt(noisy, minutes=10, at_step=8)
    assert finish(noisy) == ["Continuing from the checkpoint at step 6."]


def test_a_checkpoint_of_a_later_release_is_refused(tmp_path):
    noisy = train(Store(tmp_path), "ddp")
    (noisy.artifact.root / "checkpoints").mkdir(parents=True)
    torch.save({"format": 99}, noisy.artifact.root / "checkpoints" / "last.pt")
    with pytest.raises(EgocastError, match="format 99"):
        finish(noisy)
