"""The main job from end to end."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import egocast
from egocast.runtime.tracking import Tracker
from tests.api.conftest import command
from tests.makers import ROUTINE, read_csv, write_csv, write_routine

FORECASTS = {"forecasts", "detected_forecasts", "evaluation"}
PASTS = {"fusion", "detections", "pasts", "detected_pasts", "baselines"} | FORECASTS
RECOGNITION = {"scores", "rescoring"} | PASTS
COMPACT = {"fold_1", "fold_2", "out_of_fold", "compact"}
FROM_LABELS = {"mtcn", "action_lm", "detector", "windows", "pipeline"} | COMPACT | RECOGNITION
DETECTED = {"detections", "detected_pasts", "detected_forecasts"}
ASKED_AGAIN = {"pipeline"} | FORECASTS


def pairs(rows):
    return [(row["verb"], row["noun"]) for row in rows]


def read_forecasts(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def stale(settings):
    return {stage.name for stage in egocast.check("pipeline", settings).stages if not stage.reused}


@pytest.fixture
def copy(trained, tmp_path):
    """The same job, on a copy of its dataset."""
    folder = shutil.copytree(trained.settings["dataset.path"], tmp_path / "copy")
    return folder, trained.settings | {"dataset.path": folder}


def edit_row(folder, number, **cells):
    rows = read_csv(folder / "segments.csv")
    rows[number] |= cells
    write_csv(folder / "segments.csv", [list(rows[0]), *(row.values() for row in rows)])


def test_the_metrics_are_those_of_the_output_files(trained):
    metrics, outputs = trained.result["metrics"], trained.result["outputs"]
    truth = pairs(read_csv(trained.settings["dataset.path"] / "segments.csv")[16:])
    recognitions = read_csv(outputs["recognitions"])
    assert list(recognitions[0]) == ["video", "start", "stop", "verb", "noun", "score"]
    assert pairs(recognitions) == truth
    assert metrics["recognition/action_top1"] == 1
    for name, group in [
        ("forecasts", "forecast"),
        *((f"baseline_{kind}", f"baseline/{kind}") for kind in ("last", "repeat", "retrieve")),
    ]:
        forecasts = read_forecasts(outputs[name])
        assert [(each["video"], each["last_observed"]) for each in forecasts] == [
            ("v2", 1),
            ("v2", 2),
            ("v2", 3),
        ]
        assert {len(each["futures"]) for each in forecasts} == {2}
        distances = [
            min(
                Levenshtein.distance(pairs(future), truth[each["last_observed"] + 1 :][:4])
                for future in each["futures"]
            )
            for each in forecasts
        ]
        assert metrics[f"{group}/action_ed"] == pytest.approx(np.mean(distances) / 4)
    assert metrics["forecast/action_ed"] < metrics["baseline/repeat/action_ed"]


def test_standard_error_holds_only_our_own_progress(trained):
    names = {stage["name"] for stage in trained.result["stages"]}
    assert [line for line in trained.log.splitlines()[1:] if line.split()[0] not in names] == []


def test_mlflow_holds_the_job_with_its_stages_beneath(trained, store):
    tracker, run_id = Tracker.open(store), trained.result["run_id"]
    run = tracker.client.get_run(run_id)
    children = tracker.client.search_runs(
        [tracker.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'"
    )
    stages = {child.info.run_name: child for child in children}
    assert set(stages) == FROM_LABELS | {"features", "clips"}
    assert {each.info.status for each in (run, *children)} == {"FINISHED"}
    assert run.data.metrics == trained.result["metrics"]
    assert run.data.params["mtcn.window"] == "3"
    assert {"egocast.data", "egocast.version", "egocast.source"} <= set(run.data.tags)
    curve = tracker.client.get_metric_history(stages["mtcn"].info.run_id, "loss")
    losses = [point.value for point in sorted(curve, key=lambda point: point.step)]
    assert np.mean(losses[-10:]) < np.mean(losses[:10]) / 2
    assert {"recognitions.csv", "report.html", "model"} <= {
        each.path for each in tracker.client.list_artifacts(run_id)
    }


def test_the_same_job_reuses_every_stage_wherever_its_data_lies(trained, copy):
    again = egocast.run("pipeline", copy[1], quiet=True)
    assert all(stage.reused for stage in again.stages)
    assert again.metrics == trained.result["metrics"]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"name": "other", "workers": 2}, set()),
        ({"rescoring.weight": 0.3}, {"pipeline"} | PASTS),
        ({"rescoring.kind": "beam"}, {"rescoring", "pipeline"} | PASTS),
        ({"mtcn.beta": 0.5}, {"mtcn", "pipeline"} | COMPACT | RECOGNITION),
        ({"action_lm.epochs": 2}, {"action_lm", "rescoring", "pipeline"} | PASTS),
        ({"recognizer.clips": "together"}, {"pipeline"} | RECOGNITION),
        (
            {"detection.threshold": 0.5},
            DETECTED | {"evaluation", "pipeline"},
        ),
        ({"compact.width": 64}, {"compact"} | ASKED_AGAIN),
        ({"compact.temperature": 0.5, "forecaster.choose": False}, ASKED_AGAIN),
        ({"forecaster.kind": "ensemble"}, {"compact_2", "compact_3"} | ASKED_AGAIN),
        ({"features.clips": 3}, {"clips", "mtcn", "pipeline"} | COMPACT | RECOGNITION),
        ({"features.rate": 5}, {"features", "clips"} | FROM_LABELS - {"action_lm", "windows"}),
        ({"seed": 1}, FROM_LABELS - {"windows"}),
    ],
    ids=lambda each: ",".join(each) if isinstance(each, dict) else "stages",
)
def test_a_setting_reruns_exactly_what_depends_on_it(trained, change, expected):
    assert stale(trained.settings | change) == expected


def test_palm_joins_an_ensemble_that_predicts_what_it_was_scored_on(trained, tmp_path):
    settings = trained.settings | {
        "name": "pooled",
        "lora.max_steps": 3,
        "forecaster": {"kind": "ensemble", "members": "compact,palm,retrieve", "samples": 4},
        "compact": {"sees": "features", "observed": 3},
    }
    result = egocast.run("pipeline", settings, inline=True, quiet=True)
    table = write_csv(tmp_path / "s.csv", [("start", "stop"), *((at, at + 1) for at in range(4))])
    video = settings["dataset.path"] / "videos" / "v2.mp4"
    prediction = egocast.predict("pooled", video, table, quiet=True).to_dict()
    assert prediction["futures"] == read_forecasts(result.outputs["forecasts"])[-1]["futures"]
    assert result.metrics["forecast/action_ed"] == 0
    for change in ({"exemplars.count": 1}, {"llm.temperature": 0}):
        assert stale(settings | change) == ASKED_AGAIN
    assert stale(settings | {"lora.rank": 4}) == {"lora"} | ASKED_AGAIN


@pytest.mark.parametrize(
    ("row", "cells", "expected"),
    [
        (0, {"noun": "NA"}, FROM_LABELS - {"fold_1"}),
        (20, {"noun": "cup"}, {"evaluation"}),
        (20, {"stop": 4.9}, {"clips"} | RECOGNITION - DETECTED),
    ],
    ids=["training label", "validation label", "validation time"],
)
def test_a_row_reruns_exactly_what_depends_on_it(copy, row, cells, expected):
    edit_row(copy[0], row, **cells)
    assert stale(copy[1]) == expected


def test_a_changed_ending_costs_one_video_and_changes_no_earlier_forecast(trained, copy, store):
    folder, settings = copy
    write_routine(
        folder / "videos" / "v2.mp4",
        [ROUTINE[(2 + step) % 4] for step in range(5)] + [ROUTINE[0]] * 3,
    )
    before = len(list((store.home / "artifacts" / "features").iterdir()))
    result = egocast.run("pipeline", settings, inline=True, quiet=True)
    assert {stage.name for stage in result.stages if not stage.reused} == {
        "features",
        "clips",
    } | RECOGNITION
    assert len(list((store.home / "artifacts" / "features").iterdir())) == before + 2
    assert result.metrics["recognition/action_top1"] < 1
    assert read_forecasts(result.outputs["forecasts"]) == read_forecasts(
        trained.result["outputs"]["forecasts"]
    )


def test_predicting_gives_what_evaluation_gave(trained, tmp_path):
    video = trained.settings["dataset.path"] / "videos" / "v2.mp4"
    table = write_csv(
        tmp_path / "segments.csv", [("start", "stop"), *((at, at + 1) for at in range(4))]
    )
    finished = command("predict", "routine:1", video, "--segments", table, "--json")
    prediction, outputs = json.loads(finished.stdout), trained.result["outputs"]
    assert list(prediction["actions"][0]) == ["start", "stop", "verb", "noun", "score"]
    assert pairs(prediction["actions"]) == pairs(read_csv(outputs["recognitions"])[:4])
    assert prediction["futures"] == read_forecasts(outputs["forecasts"])[-1]["futures"]


def test_the_registered_pipeline_loads_in_mlflow_and_reads_real_footage(
    trained, store, shared_data, tmp_path
):
    import mlflow.pyfunc

    version = Tracker.open(store).client.get_model_version("routine", "1")
    model = mlflow.pyfunc.load_model(version.source)
    table = write_csv(tmp_path / "segments.csv", [("start", "stop"), (0, 0.2), (0.2, 0.45)])
    videos = [path for path in (shared_data / "video").iterdir() if path.suffix != ".csv"]
    assert len(videos) == 5
    for video in videos:
        prediction = model.predict({"video": str(video), "segments": str(table)})
        assert [action["stop"] for action in prediction["actions"]] == [0.2, 0.45]
        assert [len(future) for future in prediction["futures"]] == [4, 4]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rutine", "Did you mean 'routine'"),
        ("routine:99", "no version '99'"),
        ("a' or '1", "No pipeline"),
    ],
)
def test_an_unknown_pipeline_is_named(trained, name, message):
    folder = trained.settings["dataset.path"]
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.predict(name, folder / "videos" / "v0.mp4", folder / "segments.csv")


def test_extract_lists_features_that_the_pipeline_shares(trained, store):
    result = egocast.run(
        "extract", trained.settings | {"features.rate": 4}, inline=True, quiet=True
    )
    listing = json.loads(result.outputs["features"].read_text())
    assert result.stages[0].reused
    assert [each["name"] for each in listing] == ["v0", "v1", "v2"]
    assert all(
        (store.home / each[modality]).is_file()
        for each in listing
        for modality in ("video", "audio")
    )
