"""Sweeps on Ray Tune."""

import json
import signal

import pytest

import egocast
from egocast.runtime.tracking import Tracker
from tests.api.conftest import command, words
from tests.api.test_command import start, stop, wait_until
from tests.makers import write_dataset


def test_an_interrupted_sweep_runs_what_is_missing_and_a_failed_trial_stops_no_other(
    tmp_path, store
):
    (tmp_path / "space.yaml").write_text(
        "job: action-lm\nmetric: recognition/action_top1\nagainst: good\nvariants:\n"
        "  good: {action_lm.learning_rate: 0.01}\n"
        "  counting: {action_lm.kind: ngram}\n"
        "  broken: {action_lm.learning_rate: 1e30}\n"
    )
    data = write_dataset(tmp_path, length=9)
    arguments = [
        "sweep",
        tmp_path / "space.yaml",
        f"dataset.path={data}",
        "mtcn.window=3",
        "action_lm.max_steps=100",
    ]
    tracker = Tracker.open(store)

    def runs(condition):
        return tracker.client.search_runs([tracker.experiment_id], condition)

    process = start(*arguments)
    try:
        wait_until(lambda: runs("run_name = 'counting' and status = 'FINISHED'"), process)
    finally:
        survivors, log = stop(process, signal.SIGINT)
    assert (survivors, runs("status = 'RUNNING'"), process.returncode) == ([], [], 130), log
    assert "Traceback" not in log

    finished = command(*arguments, "--json")
    assert finished.returncode == 0, finished.stderr
    result = json.loads(finished.stdout)
    good, counting, broken = result["trials"]
    assert all(stage["reused"] for stage in counting["stages"])
    assert (good["metrics"]["recognition/action_top1"], good["settings"]) == (
        1,
        {"action_lm.learning_rate": 0.01},
    )
    assert (broken["status"], broken["error"][:15]) == ("failed", "The loss became")
    beneath = runs(f"tags.mlflow.parentRunId = '{result['run_id']}'")
    assert {run.info.run_id: run.info.status for run in beneath} == {
        good["run_id"]: "FINISHED",
        counting["run_id"]: "FINISHED",
        broken["run_id"]: "FAILED",
    }
    assert all(stage.reused for stage in egocast.check(result["outputs"]["job"]).stages)


def test_asha_stops_weak_trials_and_the_best_pipeline_is_registered(trained, tmp_path):
    """The trials choose on what the pipeline was evaluated on, so nothing needs training."""
    (tmp_path / "space.yaml").write_text(
        "job: pipeline\nmetric: forecast/action_ed\nchoose_on: evaluated\nconcurrent: 1\n"
        "vary:\n  forecaster.kind: [compact, last, repeat]\nrungs:\n  forecast.sample: [1, 3]\n"
    )
    result = egocast.sweep(
        tmp_path / "space.yaml", words(trained.settings | {"name": "swept"}), quiet=True
    )
    assert [trial.status for trial in result.trials] == ["finished", "stopped", "stopped"]
    assert (result.best.settings, result.reported.pipeline) == (
        {"forecaster.kind": "compact"},
        "swept:1",
    )
    built = {stage.name for trial in result.trials for stage in trial.stages if not stage.reused}
    assert not built & {
        "features",
        "mtcn",
        "action_lm",
        "detector",
        "compact",
        "scores",
        "rescoring",
    }
    assert "optimistic" in result.notes[0]
    assert "<circle" in result.outputs["report"].read_text()


def test_a_sweep_that_cannot_fit_is_refused(trained):
    with pytest.raises(egocast.EgocastError, match="workers=10000 is too many"):
        egocast.sweep("beta", trained.settings | {"vary.workers": [1, 2, 10_000]})


def test_every_weight_shares_one_set_of_scores(trained):
    result = egocast.sweep(
        "lm-weight",
        trained.settings | {"features.rate": 4, "sweep.choose_on": "evaluated"},
        quiet=True,
    )
    assert [trial.settings["rescoring.weight"] for trial in result.trials] == [
        0,
        0.05,
        0.1,
        0.15,
        0.2,
        0.25,
        0.3,
    ]
    built = {stage.name for trial in result.trials for stage in trial.stages if not stage.reused}
    assert built == {"fusion", "evaluation"}
    assert result.best.settings == {"rescoring.weight": 0.25}
