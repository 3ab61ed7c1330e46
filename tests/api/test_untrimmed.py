"""Video with no segment table: one file, a folder, or a stream."""

import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest

import egocast
from egocast.core.errors import Problems
from egocast.datasets.table import read_table
from egocast.pipeline.exports import as_subtitles, as_table
from egocast.pipeline.prediction import Prediction, TimedAction
from tests.api.conftest import command
from tests.makers import ROUTINE, read_csv, write_routine, write_video

SCRIPT = [ROUTINE[(2 + step) % 4] for step in range(8)]


@pytest.fixture
def video(trained):
    return trained.settings["dataset.path"] / "videos" / "v2.mp4"


def assert_follows(actions, script):
    assert [(each.verb, each.noun) for each in actions] == script
    assert [each.stop for each in actions] == pytest.approx(range(1, len(script) + 1), abs=0.3)


def remux(source, target, **options):
    with av.open(source) as given, av.open(target, "w", options=options) as output:
        tracks = {track: output.add_stream_from_template(track) for track in given.streams}
        for packet in (each for each in given.demux() if each.dts is not None):
            packet.stream = tracks[packet.stream]
            output.mux(packet)
    return target.read_bytes()


def streamed(pieces):
    """Return what it says, and how much of that it said before the end."""
    with egocast.stream("routine:1") as stream:
        early = [ended for piece in pieces for ended in stream.feed(piece)]
        return early + stream.close(), len(early)


def test_predicting_finds_the_segments_that_evaluation_found(trained, video, tmp_path):
    files = [tmp_path / name for name in ("a.json", "segments.csv", "a.vtt")]
    prediction = egocast.predict("routine:1", video, output=files, quiet=True)
    assert_follows(prediction.actions, SCRIPT)
    metrics = trained.result["metrics"]
    assert (metrics["detection/action_f1"], metrics["forecast/detected/action_ed"]) == (1, 0)
    assert json.loads(files[0].read_text()) == prediction.to_dict()
    scored = read_csv(trained.result["outputs"]["detections"])
    (recording,) = read_table(tmp_path, Problems()).splits["train"]
    assert recording.spans == [(float(row["start"]), float(row["stop"])) for row in scored]
    assert files[2].read_text().count(" --> ") == 8
    with pytest.raises(egocast.EgocastError, match=r"segments\.csv exists"):
        egocast.predict("routine:1", video, output=files[1])


def test_labels_stay_text_in_subtitles_and_come_back_from_a_table(tmp_path):
    prediction = Prediction([TimedAction(59.9996, 3600.5, "=1+1", "<b>-->", 0.5)], futures=[])
    assert (
        as_subtitles(prediction)
        == "WEBVTT\n\n00:01:00.000 --> 01:00:00.500\n=1+1 &lt;b&gt;--&gt;\n"
    )
    (tmp_path / "segments.csv").write_text(as_table({"v": prediction}), encoding="utf-8")
    assert read_csv(tmp_path / "segments.csv")[0]["verb"] == "'=1+1"
    assert read_table(tmp_path, Problems()).taxonomy.verbs == ("=1+1",)


def test_a_folder_is_shared_out_and_a_damaged_video_does_not_stop_the_others(video, tmp_path):
    write_routine(tmp_path / "day" / "short.mp4", SCRIPT[:1])
    shutil.copy(video, tmp_path / "whole.mp4")
    (tmp_path / "broken.mp4").write_text("not a video")
    subtitles = tmp_path / "out" / "{video}.vtt"
    finished = command("predict", "routine:1", tmp_path, "-o", subtitles, "--json")
    videos = json.loads(finished.stdout)["videos"]
    assert {name: len(each["actions"]) for name, each in videos.items()} == {
        "day/short": 1,
        "whole": 8,
    }
    assert len(videos["day/short"]["futures"]) == 2
    assert (tmp_path / "out" / "day" / "short.vtt").exists()
    assert finished.returncode == 2
    assert "broken.mp4: it is not a video" in finished.stderr


def test_a_stream_gives_the_same_in_pieces_of_any_size_and_sees_nothing_later(video, tmp_path):
    content = remux(video, tmp_path / "live.mkv", cluster_time_limit="100")
    whole, _ = streamed([content])
    assert_follows([each.action for each in whole], SCRIPT)
    for size in (97, 5000):
        pieces, early = streamed(content[at : at + size] for at in range(0, len(content), size))
        assert (pieces, early) == (whole, 6)
    assert [tuple(vars(each).values()) for each in whole[1].futures[0]] == SCRIPT[2:6]
    cut, early = streamed([content[: len(content) * 2 // 3]])
    assert cut[:early] == whole[:early] != []

    line = [sys.executable, "-m", "egocast", "stream", "routine:1", "-", "--json"]
    printed = subprocess.run(line, input=content, capture_output=True, check=True).stdout
    assert [json.loads(each)["action"] for each in printed.splitlines()] == [
        vars(each.action) for each in whole
    ]


def test_a_stream_takes_whole_files_and_an_mp4_whose_index_comes_last(video, tmp_path):
    content = video.read_bytes()
    assert streamed([content[:1000], content[1000:]])[0] == streamed([video])[0]
    for name, script in (("a.mp4", SCRIPT[:3]), ("b.mp4", SCRIPT[3:])):
        write_routine(tmp_path / name, script)
    ended, _ = streamed([tmp_path / "a.mp4", tmp_path / "b.mp4"])
    assert_follows([each.action for each in ended], SCRIPT)
    assert streamed([]) == ([], 0)
    with pytest.raises(egocast.EgocastError, match="the stream: it is not a video"):
        streamed([b"not a video" * 1000])


def test_a_stream_whose_timestamps_start_again_follows_on(trained, tmp_path):
    parts = []
    for name, script in (("a", SCRIPT[:5]), ("b", SCRIPT[5:])):
        write_routine(tmp_path / f"{name}.mp4", script)
        parts.append(remux(tmp_path / f"{name}.mp4", tmp_path / f"{name}.ts"))
    assert_follows([each.action for each in streamed(parts)[0]], SCRIPT)


@pytest.mark.parametrize("frames", [1, 15, 360])
def test_a_still_picture_has_no_action_though_training_had_no_pause(trained, tmp_path, frames):
    grey = [np.full((32, 48, 3), 90, np.uint8)] * frames
    video = write_video(tmp_path / "idle.mp4", grey, fps=60, sound=np.zeros(16_000 * frames // 60))
    assert egocast.predict("routine:1", video, quiet=True) == Prediction([], [])
    assert streamed([video]) == ([], 0)
