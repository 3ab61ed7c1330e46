"""The shipped example of users' own models, which is also scored again and fine-tuned."""

import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from safetensors.torch import load_file

import egocast
from egocast.api.checking import plan_job
from egocast.runtime.registry import registered_artifact
from tests.makers import ROUTINE, read_csv, write_csv, write_dataset

EXAMPLES = Path(__file__).parents[2] / "examples"
PROTOCOL = {"forecast.observed": 2, "forecast.length": 4, "forecast.futures": 2}
QUICK = PROTOCOL | {
    "features.clips": 2,
    "mtcn.window": 3,
    "mtcn.max_steps": 30,
    "action_lm.max_steps": 5,
    "detection.max_steps": 5,
    "detection.width": 16,
}


class Example(NamedTuple):
    data: Path
    result: object


def run(job, settings):
    return egocast.run(job, settings, inline=True, quiet=True)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Trained from a copy of the example, which is then deleted."""
    folder = tmp_path_factory.mktemp("own")
    job = shutil.copytree(EXAMPLES, folder / "code") / "own_models.yaml"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOCAST_HOME", str(folder / "home"))
        result = run(job, QUICK | {"dataset.path": write_dataset(folder / "data")})
        shutil.rmtree(job.parent)
        yield Example(folder / "data", result)


def relabelled(example, folder, names, columns=6):
    """The example's videos, with other names for some labels."""
    rows = read_csv(example.data / "segments.csv")
    cells = ([names.get(cell, cell) for cell in row.values()] for row in rows)
    write_csv(folder / "segments.csv", [row[:columns] for row in (list(rows[0]), *cells)])
    return {"dataset.path": folder, "dataset.videos": example.data / "videos"}


def test_the_example_learns_and_predicts_without_its_source(example):
    assert example.result.metrics["recognition/action_top1"] >= 0.75
    assert example.result.metrics["recognition/noun_top1"] == 1
    table = write_csv(example.data.parent / "segments.csv", [("start", "stop"), (0, 1), (1, 2)])
    prediction = egocast.predict("own-models", example.data / "videos" / "v2.mp4", table)
    assert [(each.verb, each.noun) for each in prediction.actions] == ROUTINE[2:]
    assert ROUTINE in [[(each.verb, each.noun) for each in own] for own in prediction.futures]


def test_an_edit_to_the_source_is_run_again(example, tmp_path):
    job = shutil.copytree(EXAMPLES, tmp_path / "code") / "own_models.yaml"

    def stale(**settings):
        stages = egocast.check(job, QUICK | {"dataset.path": example.data} | settings).stages
        return {stage.name for stage in stages if not stage.reused}

    assert not stale()
    forecasting = {"forecaster", "forecasts", "detected_forecasts", "evaluation", "pipeline"}
    assert stale(**{"forecaster.kind": "own_models:Markov(restarts=0.5)"}) == forecasting
    with job.with_suffix(".py").open("a") as file:
        file.write("\nEDITED = True\n")
    assert stale() >= forecasting | {"features", "recognizer"}


@pytest.mark.parametrize(
    ("key", "source", "message"),
    [
        ("features.video_model", "class Own: ...", "has no method __call__"),
        ("recognizer.kind", "class Own:\n def forward(self): ...", "is not a torch.nn.Module"),
        ("forecaster.kind", "class Own:\n fit = sample = print", "has no method load"),
        ("forecaster.kind", "import own.py as", r"forecaster.kind has 'own:Own'.*line 1"),
    ],
)
def test_a_broken_contract_is_found_by_check(example, tmp_path, monkeypatch, key, source, message):
    (tmp_path / "own.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    settings = QUICK | {"dataset.path": example.data, key: "own:Own"}
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.check(EXAMPLES / "own_models.yaml", settings)


def test_evaluate_gives_the_pipelines_own_figures_again(example):
    again = egocast.evaluate("own-models", inline=True, quiet=True)
    assert again.metrics == example.result.metrics
    assert again.pipeline is None
    assert not {"recognizer", "action_lm", "detector"} & {stage.name for stage in again.stages}


def test_evaluate_matches_classes_by_name_and_counts_unknown_ones_wrong(example, tmp_path):
    other = relabelled(example, tmp_path, {"cup": "CUP", "007": "zip"}, columns=5)
    settings = other | {"evaluate": "own-models", "detection.enabled": False, "past": "labels"}
    assert "2 of 8 segments count as wrong" in str(egocast.check("pipeline", settings).notes)
    result = egocast.evaluate("own-models", settings, inline=True, quiet=True)
    assert result.metrics["recognition/noun_top1"] == 6 / 8
    assert {row["noun"] for row in read_csv(result.outputs["recognitions"])} == {"cup", "NA", "007"}
    assert result.metrics["forecast/noun_ed"] >= 1 / 4


def test_copies_of_its_training_videos_are_scored_only_if_there_are_no_others(example, tmp_path):
    rows = [("video", "start", "stop", "verb", "noun")]
    for copy, original in {"a": "v2", "b": "v0"}.items():
        shutil.copy(example.data / "videos" / f"{original}.mp4", tmp_path / f"{copy}.mp4")
        rows.append((copy, 0, 1, "lift", "cup"))

    def plan(rows):
        write_csv(tmp_path / "segments.csv", rows)
        places = {"dataset.path": tmp_path, "dataset.videos": tmp_path}
        planned = plan_job("mtcn", places | {"evaluate": "own-models"})
        return [each.name for each in planned.data.evaluated], planned.notes

    trained = "own-models:1 was trained on b, so"
    assert plan(rows) == (["a"], [f"{trained} only the other videos are scored."])
    assert plan(rows[::2]) == (["b"], [f"{trained} the figures are optimistic."])


def test_what_a_pipeline_was_trained_with_cannot_be_changed(example):
    with pytest.raises(egocast.EgocastError, match=r"mtcn.window is 5, but own-models:1 was"):
        egocast.evaluate("own-models", ["mtcn.window=5"])


def test_fine_tuning_keeps_each_class_s_weights_by_name(example, tmp_path, store):
    settings = relabelled(example, tmp_path, {"007": "zip"}) | {"init_from": "own-models"}
    still = {"init_rate": 0, "rescoring.kind": "none"}
    run("mtcn", settings | still)
    plan = plan_job("mtcn", settings | still)
    assert plan.job.init_from == "own-models:1"
    assert plan.data.dataset.taxonomy.nouns == ("NA", "cup", "zip", "007")
    before, now = (
        load_file(folder / "weights.safetensors")["network.nouns.weight"]
        for folder in (
            registered_artifact(store, "own-models").folder / "classifier",
            plan["recognizer"].folder,
        )
    )
    assert torch.equal(now[[3, 0, 1]], before)


def test_fine_tuning_learns_a_new_class(example, tmp_path):
    settings = relabelled(example, tmp_path, {"007": "zip"})
    result = run("pipeline", settings | {"init_from": "own-models", "name": "tuned"})
    assert (result.pipeline, result.metrics["recognition/noun_top1"]) == ("tuned:1", 1)


def test_batch_normalisation_learns_though_the_last_batch_has_one_example(example, tmp_path):
    job = shutil.copytree(EXAMPLES, tmp_path / "code") / "own_models.yaml"
    (job.parent / "normalised.py").write_text(
        "from torch import nn\nclass Net(nn.Sequential):\n"
        "    def __init__(self, task):\n"
        "        super().__init__(nn.Flatten(), nn.LazyBatchNorm1d(), nn.LazyLinear(5))\n"
        "    def forward(self, given): return super().forward(given['video']).split([2, 3], 1)\n"
    )
    own = {"goal": "mtcn", "recognizer.kind": "normalised:Net", "mtcn.batch_size": 15}
    result = run(job, QUICK | own | {"dataset.path": example.data, "rescoring.kind": "none"})
    assert result.metrics["recognition/noun_top1"] == 1


@pytest.mark.parametrize(
    ("output", "group"), [("recognitions", "recognition"), ("forecasts", "forecast")]
)
def test_score_gives_a_run_s_own_metrics_for_its_files(example, tmp_path, output, group):
    lines = example.result.outputs[output].read_text().splitlines()
    header = output == "recognitions"
    (file := tmp_path / "file.txt").write_text("\n".join(lines[:header] + lines[header:][::-1]))
    scored = egocast.score(file, PROTOCOL | {"dataset.path": example.data}, quiet=True)
    assert scored.metrics == {
        name: value
        for name, value in example.result.metrics.items()
        if name.startswith(group)
        and not any(word in name for word in ("top5", "detected", "repaired"))
    }


def test_forecasts_start_from_a_file_whose_content_is_in_their_identity(example, tmp_path):
    def write_past(verb, noun):
        rows = [("v2", at, at + 1, verb, noun) for at in range(4)]
        write_csv(tmp_path / "past.csv", [("video", "start", "stop", "verb", "noun"), *rows])

    settings = PROTOCOL | {"dataset.path": example.data, "forecaster.kind": "last"}
    settings["past"] = tmp_path / "past.csv"
    write_past("lift", "007")
    lines = run("forecast", settings).outputs["forecasts"].read_text().splitlines()
    assert [json.loads(line)["futures"][0][0] for line in lines] == [
        {"verb": "lift", "noun": "007"}
    ] * 3
    write_past("lift", "NA")
    assert not plan_job("forecast", settings)["forecasts"].exists
