"""The jobs that forecast: their benchmarks, and what they may not see."""

import json

import numpy as np
import pytest

import egocast
from egocast.api.checking import plan_job
from egocast.perception.features import Track
from egocast.stages.recognition import load_beliefs
from tests.api.conftest import QUICK
from tests.makers import (
    counting_frames,
    read_csv,
    write_csv,
    write_dataset,
    write_ego4d,
    write_video,
)


def run(job, settings):
    return egocast.run(job, settings, inline=True, quiet=True)


def forecasts(result):
    return [
        json.loads(line)
        for line in result.outputs["forecasts"].read_text(encoding="utf-8").splitlines()
    ]


def test_the_baselines_give_their_known_distances_on_epic100(shared_data):
    data = {"dataset.kind": "epic100", "dataset.path": shared_data / "epic100"}
    result = run("forecast", data | {"past": "labels", "forecaster.kind": "last"})
    distances = [
        [round(result.metrics[f"{group}/{part}_ed"], 4) for part in ("verb", "noun", "action")]
        for group in ("forecast", "baseline/repeat")
    ]
    assert distances == [[0.8302, 0.8662, 0.9567], [0.7377, 0.8886, 0.9524]]
    assert round(result.metrics["forecast/overlap"], 2) == 0.29
    assert len(forecasts(result)) == 6_511


@pytest.mark.parametrize(("kind", "least"), [("retrieve", 0.52), ("verbs", 0.7)])
def test_future_verbs_beat_a_constant_guess_on_egtea(shared_data, kind, least):
    data = {"dataset.path": shared_data / "egotopo" / "egtea", "past": "labels"}
    result = run("future-verbs", data | {"forecaster.kind": kind})
    assert result.metrics["future_verbs/map_freq"] > result.metrics["future_verbs/map_all"] > least
    assert len(forecasts(result)) == 60


def test_each_training_video_is_recognised_by_a_model_that_has_not_seen_it(tmp_path):
    """The second video's labels are all wrong, so neither model can agree with the other video."""
    rows = read_csv(write_dataset(tmp_path) / "segments.csv")
    for row in rows[8:16]:
        row["noun"] = "other"
    write_csv(tmp_path / "segments.csv", [list(rows[0]), *(row.values() for row in rows)])
    settings = QUICK | {"dataset.path": tmp_path, "rescoring.kind": "none", "compact.max_steps": 1}
    run("forecast", settings)
    plan = plan_job("forecast", settings)
    other = plan.data.dataset.taxonomy.nouns.index("other")
    nouns = load_beliefs(plan["out_of_fold"])[:, 2:].argmax(1)
    assert (nouns == other).tolist() == [True] * 8 + [False] * 8


def test_a_new_pair_of_evaluated_labels_trains_nothing_again(tmp_path):
    settings = QUICK | {
        "dataset.path": write_dataset(tmp_path),
        "mtcn.summary": "action",
        "rescoring.neighbours": "labels",
    }
    run("mtcn", settings)
    table = tmp_path / "segments.csv"
    table.write_text(table.read_text().replace("v2,4,5,lift,NA", "v2,4,5,lift,007"))
    assert {stage.name for stage in run("mtcn", settings).stages if not stage.reused} == {
        "rescoring",
        "fusion",
        "evaluation",
    }


@pytest.fixture
def ego4d(tmp_path):
    """With an array of features for each full video, whose rows tell the action at their time."""
    (write_ego4d(tmp_path) / "features").mkdir()
    steps = np.arange(60) - 20
    for split in ("train", "val", "test"):
        np.save(tmp_path / "features" / f"{split}-video.npy", np.eye(6)[steps % 6])
    features = {"path": tmp_path / "features", "window": 6, "stride": 3}
    return {
        "dataset": {"kind": "ego4d", "path": tmp_path},
        "features": features,
        "forecaster.kind": "retrieve",
    }


@pytest.mark.parametrize("kind", ["voting", "retrieval"])
def test_palms_recognisers_stand_in_for_mtcn_up_to_an_ego4d_submission(ego4d, kind):
    quick = {
        "voting.max_steps": 60,
        "action_lm.max_steps": 30,
        "retrieval.max_steps": 30,
        "retrieval.learning_rate": 3e-4,
    }
    quick["retrieval.text_model"] = "sentence-transformers/all-MiniLM-L6-v2"
    result = run("forecast", ego4d | quick | {"recognizer.kind": kind})
    assert (result.metrics["recognition/action_top1"], result.metrics["forecast/action_ed"]) == (
        1,
        0,
    )

    def export(*overrides):
        path = egocast.export(
            result.run_id, overrides, format="ego4d", inline=True, quiet=True
        ).path
        return json.loads(path.read_text())

    submission = export()
    assert list(submission) == ["test-clip_7", "test-clip_8", "test-clip_9"]
    assert {part: np.shape(ids) for part, ids in submission["test-clip_7"].items()} == {
        "verb": (5, 20),
        "noun": (5, 20),
    }
    assert submission["test-clip_7"]["noun"][0] == [at % 3 for at in range(8, 28)]
    assert list(export("forecast.last_window=false")) == ["test-clip_7", "test-clip_8"]


def test_ego4d_takes_a_clip_or_else_its_place_in_the_full_video(tmp_path):
    write_video(write_ego4d(tmp_path) / "videos" / "train-clip.mp4", counting_frames(40))
    write_video(tmp_path / "videos" / "val-video.mp4", counting_frames(60))
    data = plan_job("extract", {"dataset": {"kind": "ego4d", "path": tmp_path}}).data
    assert [(each.path.stem, each.spans[1]) for (each,) in data.footage] == [
        ("train-clip", (0.1, 0.3)),
        ("val-video", (2.1, 2.3)),
    ]


def test_the_papers_job_plans_on_ego4d_with_laptop_stand_ins(ego4d, tmp_path):
    captions = [
        (f"{split}-clip", at / 10, (at + 2) / 10, "text")
        for split in ("train", "val")
        for at in range(30)
    ]
    table = write_csv(tmp_path / "captions.csv", [("video", "start", "stop", "caption"), *captions])
    del ego4d["forecaster.kind"]
    here = {"gpus_per_worker": 0, "llm.model": "HuggingFaceTB/SmolLM2-135M", "captions.path": table}
    stages = [stage.name for stage in egocast.check("palm-ego4d", ego4d | here).stages]
    assert {"voting", "exemplars", "lora", "pasts", "forecasts"} <= set(stages)
    write_csv(table, [("video", "start", "stop", "caption"), *captions[1:]])
    with pytest.raises(egocast.EgocastError, match=r"no caption for train-clip from 0 to 0\.2 s"):
        egocast.check("palm-ego4d", ego4d | here)


def test_labels_and_captions_after_the_cut_change_neither_prompt_nor_forecast(
    tmp_path, monkeypatch
):
    from egocast.anticipation.generation import LocalCompleter

    prompts, complete = [], LocalCompleter.__call__
    monkeypatch.setattr(
        LocalCompleter,
        "__call__",
        lambda self, requests: prompts[-1].extend(requests) or complete(self, requests),
    )
    rows = [
        row | {"caption": f"step {row['start']}"}
        for row in read_csv(write_dataset(tmp_path) / "segments.csv")
    ]
    settings = QUICK | {
        "dataset.path": tmp_path,
        "past": "labels",
        "captions.path": tmp_path / "segments.csv",
    }
    settings |= {"forecaster.kind": "palm", "forecaster.choose": False}
    settings |= {"llm.prompt": "both", "llm.tuned": False, "llm.context": 140}
    results = []
    for ending in ({}, {"noun": "cup", "caption": "something else entirely"}):
        rows[19] |= ending  # The last observed segment of the third forecast.
        write_csv(tmp_path / "segments.csv", [list(rows[0]), *(row.values() for row in rows)])
        prompts.append([])
        results.append(run("forecast", settings))
    assert (
        prompts[0][0]
        .prompts[-1]
        .endswith("Seen: step 0; step 1.\nPast: lift NA, turn-on-slowly 007.\nFuture:")
    )
    assert prompts[0][:4] == prompts[1][:4]
    assert prompts[0][4:] != prompts[1][4:]
    assert forecasts(results[0])[:2] == forecasts(results[1])[:2]
    (note,) = (
        update.note for stage in plan_job("forecast", settings).stages for update in stage.history()
    )
    assert note == "6 of 6 prompts lost exemplars to fit the context."


def test_a_strict_past_is_blind_to_what_overlaps_the_future(tmp_path):
    """Each segment runs on through the next. The two versions of the video differ from 2 s on."""
    rows = read_csv(write_dataset(tmp_path) / "segments.csv")
    write_csv(
        tmp_path / "segments.csv",
        [list(rows[0]), *((row | {"stop": min(8, int(row["stop"]) + 1)}).values() for row in rows)],
    )
    settings = QUICK | {
        "dataset.path": tmp_path,
        "forecaster.kind": "last",
        "forecast.strict": True,
        "forecast.sample": 1,
    }
    whole, cut = [], []
    for ending in (0, 255):
        frames = counting_frames(20) + [np.full((32, 48, 3), ending, np.uint8)] * 60
        sound = np.repeat([0, 0, *[ending / 500] * 6], 16_000)
        write_video(tmp_path / "videos" / "v2.mov", frames, sound=sound, lossless=True)
        (tmp_path / "videos" / "v2.mp4").unlink(missing_ok=True)
        assert run("forecast", settings).metrics["forecast/overlap"] == 1
        stages = {stage.name: stage for stage in plan_job("forecast", settings).stages}
        whole.append(
            [Track.load(each.folder).clips[1] for each in stages["features"].artifacts[-2:]]
        )
        cut.append([Track.load(each.folder).clips for each in stages["cut_features"].artifacts])
    assert [before.equal(after) for before, after in zip(*whole, strict=True)] == [False, False]
    assert [before.equal(after) for before, after in zip(*cut, strict=True)] == [True, True]
