"""From a folder of videos as people have them to a pipeline."""

import json

import pytest

import egocast
from egocast.api.checking import plan_job
from egocast.planning.splits import TooFewVideosError
from tests.api.conftest import QUICK
from tests.makers import ROUTINE, read_csv, write_csv, write_dataset, write_routine

BARELY = {f"{model}.max_steps": 2 for model in ("mtcn", "action_lm", "detection", "compact")}
EXTRACT = {"features.clips": 2, "features.frame_size": [28, 28], "features.audio_model": None}


def run(job, settings):
    return egocast.run(job, settings, inline=True, quiet=True)


@pytest.mark.parametrize("within", [".", "videos"])
def test_init_lists_the_videos_and_overwrites_nothing(tmp_path, within):
    folder = tmp_path / "Mum's: kitchen"
    for name in ("007.mp4", "=1+1.MOV", "day 2/a, b.mkv", "notes.txt"):
        (folder / within / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / within / name).touch()
    started = egocast.init(folder)
    names = [row["video"] for row in read_csv(started.table)]
    assert (names, started.kept) == (["007.mp4", "'=1+1.MOV", "day 2/a, b.mkv"], [])
    with pytest.raises(egocast.EgocastError, match=r"^\S.*segments\.csv lists no segments; add a"):
        egocast.check(started.job)

    started.job.write_text("mine")
    workbook = started.table.rename(folder / "Segments.xlsx")
    assert egocast.init(folder).kept == [started.job, workbook]
    assert (started.job.read_text(), started.table.exists()) == ("mine", False)


def test_two_videos_make_a_pipeline_that_keeps_their_labels(tmp_path, monkeypatch):
    for name in ("monday  1.mp4", "tuesday.mp4"):
        write_routine(tmp_path / "kitchen" / name, ROUTINE)
    started = egocast.init(tmp_path / "kitchen")
    header, *videos = started.table.read_text().splitlines()
    rows = [
        (video.rstrip(","), at, at + 1, *label)
        for video in videos
        for at, label in enumerate(ROUTINE)
    ]
    write_csv(started.table, [header.split(","), *rows])
    monkeypatch.chdir(tmp_path.parent)
    settings = QUICK | BARELY | EXTRACT | {"name": "two"}

    notes = " ".join(egocast.check(started.job, settings).notes)
    assert "whole videos are held out: tuesday." in notes
    assert "Forecasts are not scored" in notes
    with pytest.raises(TooFewVideosError):
        plan_job(started.job, {"dataset.evaluate_on": "holdout"})

    result = run(started.job, settings)
    assert {name.partition("/")[0] for name in result.metrics} == {"recognition", "detection"}
    assert {row["video"] for row in read_csv(result.outputs["recognitions"])} == {"tuesday"}
    report = result.outputs["report"].read_text(encoding="utf-8")
    assert all(label in report for label in ("turn on, slowly", "007"))

    repeat = {"past": "labels", "forecaster.kind": "repeat", "forecast.observed": 3}
    result = run(started.job, repeat | {"goal": "forecast", "forecast.length": 1})
    assert json.loads(result.outputs["baseline_last"].read_bytes())["futures"][0] == [
        {"verb": "lift", "noun": "NA"}
    ]


def spoil_start(video):
    video.write_bytes(b"not a video")


def spoil_middle(video):
    """Keep the index, which comes last, and the first frames."""
    content = video.read_bytes()
    index = content.rindex(b"moov") - 4
    video.write_bytes(content[: index // 2].ljust(index, b"\0") + content[index:])


@pytest.mark.parametrize("spoil", [spoil_start, spoil_middle])
def test_a_damaged_video_fails_the_job_once_the_others_are_kept(tmp_path, monkeypatch, spoil):
    monkeypatch.setenv("EGOCAST_HOME", str(tmp_path / "home"))
    settings = EXTRACT | {"dataset.path": write_dataset(tmp_path)}
    spoil(tmp_path / "videos" / "v0.mp4")
    with pytest.raises(egocast.EgocastError, match=r"v0\.mp4.*dataset\.skip_damaged=true"):
        run("extract", settings)

    result = run("extract", settings | {"dataset.skip_damaged": True})
    assert (result.stages[0].name, result.stages[0].reused) == ("features", True)
    listing = json.loads(result.outputs["features"].read_bytes())
    assert [video["name"] for video in listing] == ["v1", "v2"]


def test_a_sweep_begins_again_without_a_video_that_its_trial_finds_damaged(tmp_path):
    (space := tmp_path / "space.yaml").write_text(
        "job: mtcn\nmetric: recognition/action_top1\nchoose_on: evaluated\n"
        "vary: {mtcn.max_steps: [1]}\n"
    )
    settings = EXTRACT | {"dataset.path": write_dataset(tmp_path), "rescoring.kind": "none"}
    spoil_middle(tmp_path / "videos" / "v0.mp4")
    result = egocast.sweep(space, settings | {"dataset.skip_damaged": True}, quiet=True)
    assert [each.status for each in result.trials] == ["finished"]


def test_the_training_videos_are_finished_though_the_only_evaluated_one_is_damaged(tmp_path):
    settings = EXTRACT | {"dataset.path": write_dataset(tmp_path, length=3)}
    spoil_start(tmp_path / "videos" / "v2.mp4")
    with pytest.raises(egocast.EgocastError, match=r"^Cannot read the video .*v2\.mp4"):
        run("mtcn", settings)
    assert egocast.check("extract", settings | {"dataset.skip_damaged": True}).stages[0].reused
