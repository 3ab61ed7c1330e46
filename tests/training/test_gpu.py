"""A step that is replayed as a CUDA graph must be the step that it recorded."""

from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from egocast.recognition.copy_lm import CopyLMObjective
from egocast.recognition.mtcn_training import MTCNObjective
from egocast.recognition.paper_lm_training import PaperLMObjective
from egocast.recognition.settings import MTCNSettings
from egocast.training.loop import fit
from tests.recognition.test_mtcn import HEADS, SMALL, video
from tests.recognition.test_rescoring import ROUTINE, spec

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
def test_replayed_steps_give_the_weights_of_plain_ones(tmp_path, monkeypatch, optimizer):
    exact = {"input_dropout": 0, "batch_size": 7, "max_steps": 30, "optimizer": optimizer}
    exact["cuda_graphs"] = True
    settings, (features, actions) = MTCNSettings(**SMALL | exact), video(0)
    objective, losses, weights = (
        partial(MTCNObjective, settings, HEADS, [features], [actions]),
        [],
        [],
    )
    for share_of_gpu in (0.4, 0):  # Features that stay on the CPU rule replaying out.
        monkeypatch.setattr("egocast.perception.feature_table.SHARE_OF_GPU", share_of_gpu)
        assert objective().is_replayable == bool(share_of_gpu)
        updates = []
        fit(objective, tmp_path, updates.append, recipe=settings, seed=0, precision="fp32")
        losses.append([update.curves["loss"] for update in updates if update.curves])
        weights.append(load_file(tmp_path / "weights.safetensors")["classifier.weight"].clone())
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["copy", "masked", "bilstm"])
def test_each_language_model_can_be_replayed(tmp_path, kind):
    wanted, updates = spec(kind=kind, cuda_graphs=True), []
    objective = partial(CopyLMObjective if kind == "copy" else PaperLMObjective, wanted, [ROUTINE])
    fit(objective, tmp_path, updates.append, recipe=wanted.settings, seed=0, precision="fp32")
    losses = [update.curves["loss"] for update in updates if update.curves]
    assert losses[-1] < losses[0] / 2
