import av
import numpy as np
import pytest
from PIL import Image

from egocast.core.actions import Segment
from egocast.core.errors import Problems, VideoError
from egocast.media.clips import FrameRequest, SoundRequest
from egocast.media.footage import fit_segments
from egocast.media.frame_folders import probe_frames
from egocast.media.probe import probe
from egocast.media.sampling import sample
from tests.makers import RATE, counting_frames, frame_number, tone, write_video


def frames_at(path, seconds, info=None, size=(16, 24)):
    request = FrameRequest(np.array(seconds, dtype=float), *size)
    clips = {each.clip: each.pixels for each in sample(path, info or probe(path), request, None)}
    return [clips[number] for number in range(len(seconds))]


def numbers_at(path, seconds, info=None):
    return [[frame_number(frame) for frame in clip] for clip in frames_at(path, seconds, info)]


def pitches(path, spans):
    request = SoundRequest(np.array(spans, dtype=float), RATE, RATE)
    clips = sample(path, probe(path), None, request)
    return {each.clip: int(np.abs(np.fft.rfft(each.samples)).argmax()) for each in clips}


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "ts"])
@pytest.mark.parametrize("first_timestamp", [0, 7])
def test_each_time_gets_the_frame_that_is_on_screen(tmp_path, suffix, first_timestamp):
    path = write_video(
        tmp_path / f"v.{suffix}", counting_frames(40), times=first_timestamp + np.arange(40) / 10
    )
    assert numbers_at(path, [[2.0, 3.95], [0, 0.19], [0.1, 2.0]]) == [[20, 39], [0, 1], [1, 20]]
    assert probe(path).duration_seconds == pytest.approx(4, abs=0.11)


@pytest.mark.parametrize("suffix", ["avi", "mpg"])
def test_frames_without_true_timestamps_are_counted(tmp_path, suffix):
    with av.open(tmp_path / f"v.{suffix}", "w") as output:
        track = output.add_stream(
            "libx264", 25, {"crf": "10", "x264-params": "b-adapt=0:scenecut=0"}
        )
        track.height, track.width = 32, 48
        for pixels in [*map(av.VideoFrame.from_ndarray, counting_frames(40)), None]:
            output.mux(track.encode(pixels))
    assert numbers_at(tmp_path / f"v.{suffix}", [(np.arange(30) + 0.5) / 25]) == [list(range(30))]


def test_a_turned_frame_has_the_size_asked_for(tmp_path):
    path = write_video(tmp_path / "v.mp4", counting_frames(3), rotation=90)
    assert frames_at(path, [[0.1]])[0].shape == (1, 16, 24, 3)
    request = FrameRequest(np.zeros((1, 1)), 24, 24, keep_shape=True)
    assert next(sample(path, probe(path), request, None)).pixels.shape == (1, 24, 16, 3)


def test_sound_is_taken_by_time_and_is_absent_outside_its_track(tmp_path):
    sound = np.concatenate([tone(400, 1), tone(900, 1)])
    path = write_video(tmp_path / "v.mkv", counting_frames(50), sound=sound, sound_start=1)
    assert pitches(path, [[2, 3], [0, 0.8], [1, 2], [4, 5]]) == {0: 900, 2: 400}


def test_a_clip_of_sound_stops_with_its_span(tmp_path):
    path = write_video(tmp_path / "v.mp4", counting_frames(20), sound=tone(400, 2))
    (clip,) = sample(path, probe(path), None, SoundRequest(np.array([[0.5, 0.75]]), RATE, RATE))
    assert clip.samples[: RATE // 4] == pytest.approx(tone(400, 0.25), abs=0.08)
    assert not clip.samples[RATE // 4 :].any()


def test_a_truncated_video_is_named(tmp_path):
    noise = list(np.random.default_rng(0).integers(255, size=(50, 32, 48, 3), dtype=np.uint8))
    path = write_video(tmp_path / "cut.mp4", noise, options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VideoError, match=r"cut\.mp4"):
        frames_at(path, [[4.9]])


def test_a_text_file_is_not_a_video(tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(VideoError, match=r"notes\.mp4"):
        probe(tmp_path / "notes.mp4")


def test_a_small_overrun_is_cut_and_a_large_one_is_named(tmp_path):
    path, problems = write_video(tmp_path / "v.mp4", counting_frames(20)), Problems()
    assert fit_segments([Segment(1, 2.4)], path, probe(path), problems).spans == ((1, 2),)
    assert not problems.messages
    fit_segments([Segment(1, 2.6, origin="row 3")], path, probe(path), problems)
    assert "row 3: the segment runs from 1 to 2.6 s, but v.mp4 ends at 2 s" in problems.messages[0]


def test_a_folder_of_frames_is_counted_from_one(tmp_path):
    for number, pixels in list(enumerate(counting_frames(31)))[1:]:
        Image.fromarray(pixels).save(tmp_path / f"frame_{number:010}.jpg", quality=95)
    info = probe_frames(tmp_path, 10)
    assert info.duration_seconds == 3
    assert numbers_at(tmp_path, [[0, 1.37, 2.99]], info) == [[1, 13, 29]]
    (tmp_path / "frame_0000000013.jpg").unlink()
    with pytest.raises(VideoError, match="no frame 13"):
        numbers_at(tmp_path, [[1.37]], info)
