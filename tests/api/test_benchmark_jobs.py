"""The jobs that start from a benchmark's annotations and imported features."""

import json
import shutil
import zipfile

import numpy as np
import pytest
import torch

import egocast
from egocast.api.checking import plan_job
from egocast.recognition.loading import load_classifier
from egocast.runtime.cluster import connected
from tests.makers import read_csv, write_epic100
from tests.recognition import reference


@pytest.fixture(scope="module")
def epic(tmp_path_factory):
    folder = write_epic100(tmp_path_factory.mktemp("epic"))
    data = {"dataset.kind": "epic100", "dataset.path": folder, "features.path": folder / "features"}
    return data | {"mtcn.window": 3, "mtcn.max_steps": 100, "action_lm.max_steps": 10}


def run(job, settings):
    return egocast.run(job, settings, inline=True, quiet=True)


def test_mtcn_learns_from_imported_features_and_needs_both_modalities(epic):
    both, video = run("mtcn", epic), run("mtcn", epic | {"mtcn.modalities": "video"})
    assert both.metrics["recognition/action_top1"] > 0.9
    assert video.metrics["recognition/verb_top1"] < 0.7 < video.metrics["recognition/noun_top1"]
    assert {"recognition/unseen/action_top1", "recognition/tail/action_top1"} <= set(both.metrics)
    assert np.load(both.outputs["scores"])["attention"].shape == (24, 2, 2, 3)


@pytest.mark.parametrize(("online", "first", "last"), [(False, 1, 10), (True, 2, 11)])
def test_the_language_model_is_scored_on_whole_windows_only(epic, online, first, last):
    rows = read_csv(run("action-lm", epic | {"mtcn.online": online}).outputs["recognitions"])
    assert [float(row["start"]) for row in rows] == 2 * list(range(first, last + 1))


def test_the_papers_job_runs_at_its_own_size(epic):
    quick = {"mtcn.max_steps": 2, "action_lm.max_steps": 2, "rescoring.neighbours": "labels"}
    assert len(read_csv(run("mtcn-epic100", epic | quick).outputs["recognitions"])) == 24


def test_checkpoints_take_the_place_of_training(epic, tmp_path):
    recogniser = reference.recogniser_state(classes={"verb": 97, "noun": 300}, window=3)
    language = reference.language_state(classes={"verb_encoder": 97, "noun_encoder": 300})
    settings = epic | {
        "mtcn.checkpoint": reference.save(recogniser, tmp_path / "av.pyth"),
        "action_lm.checkpoint": reference.save(language, tmp_path / "lm.pyth"),
    }
    settings["features.path"] = tmp_path
    shutil.copy(epic["features.path"] / "val.hdf5", tmp_path)  # Nothing trains, so this is enough.
    result = run("mtcn", settings)
    used = egocast.check("mtcn", settings).settings
    assert (used["mtcn.layers"], used["recognizer.clips"]) == (4, "together")
    assert all(stage.reused for stage in egocast.check(result.outputs["job"]).stages)
    with pytest.raises(egocast.EgocastError, match="window of 3"):
        egocast.check("mtcn", settings | {"mtcn.window": 9})


def test_a_split_without_labels_is_predicted_and_exported_but_not_scored(epic):
    result = run("mtcn", epic | {"dataset.train_on": "train,val", "dataset.evaluate_on": "test"})
    assert result.metrics == {}
    exported = egocast.export(result.run_id, format="epic100", inline=True, quiet=True)
    submission = json.loads(zipfile.ZipFile(exported.path).read("test.json"))
    results = submission.pop("results")
    assert submission == {
        "version": "0.2",
        "challenge": "action_recognition",
        "sls_pt": 2,
        "sls_tl": 3,
        "sls_td": 4,
    }
    assert list(results) == [f"P01_101_{number}" for number in range(12)]
    for scores, row in zip(results.values(), read_csv(result.outputs["recognitions"]), strict=True):
        assert {part: len(each) for part, each in scores.items()} == {
            "verb": 97,
            "noun": 300,
            "action": 100,
        }
        verb, noun, action = (max(each, key=each.get) for each in scores.values())
        assert (f"verb{verb}", f"noun{noun}", action) == (
            row["verb"],
            row["noun"],
            f"{verb},{noun}",
        )


def test_a_finished_run_predicts_the_test_split_and_never_trains_again(epic, tmp_path):
    result = run("mtcn", epic)
    assert (
        egocast.export(
            result.run_id, format="epic100", output=tmp_path / "s.zip", inline=True, quiet=True
        ).entries
        == 12
    )
    with pytest.raises(egocast.EgocastError, match="run the job again"):
        egocast.export(result.run_id, ["mtcn.beta=0.1"], format="epic100")


def test_two_ray_workers_give_the_weights_and_recognitions_of_one(epic, tmp_path, monkeypatch):
    # 36 examples in batches of 7 leave a last batch of one, which one of two workers sits out.
    exact = {
        "mtcn.dropout": 0,
        "mtcn.input_dropout": 0,
        "mtcn.mixup": 0,
        "mtcn.batch_size": 7,
        "mtcn.max_steps": 20,
    }
    settings = (
        epic
        | exact
        | {"mtcn.optimizer": "sgd", "mtcn.learning_rate": 0.05, "rescoring.kind": "none"}
    )
    weights, recognitions = [], []
    with connected(workers=2):
        for workers in (1, 2):
            monkeypatch.setenv("EGOCAST_HOME", str(tmp_path / str(workers)))
            result = egocast.run("mtcn", settings | {"workers": workers}, quiet=True)
            weights.append(load_classifier(plan_job("mtcn", settings)["mtcn"].folder).state_dict())
            recognitions.append(
                [{**row, "score": None} for row in read_csv(result.outputs["recognitions"])]
            )
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
    assert recognitions[0] == recognitions[1]
    assert len(recognitions[1]) == 24
