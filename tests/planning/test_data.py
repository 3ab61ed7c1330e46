import numpy as np
import pytest
from PIL import Image
from upath import UPath

from egocast.core.errors import EgocastError, Problems
from egocast.planning.data import load_data
from egocast.planning.job import Job
from tests.makers import counting_frames, write_dataset, write_epic100, write_video


def load(goal="mtcn", **dataset):
    problems = Problems()
    data = load_data(Job(goal=goal, dataset=dataset), problems)
    problems.raise_if_any()
    return data


def test_holding_out_takes_whole_training_videos(tmp_path):
    data = load("action-lm", path=write_dataset(tmp_path), evaluate_on="holdout")
    assert [[each.name for each in split] for split in (data.train, data.evaluated)] == [
        ["v0"],
        ["v1"],
    ]


def test_a_split_that_the_table_lacks_is_named(tmp_path):
    with pytest.raises(EgocastError, match=r"evaluate_on has test.*there are: train, val"):
        load(path=write_dataset(tmp_path), evaluate_on="test")


def test_epic_reads_folders_of_frames_at_the_rate_of_its_frame_columns(tmp_path):
    write_epic100(tmp_path, length=1)
    for video in ("P01_01", "P01_02", "P02_01", "P01_11", "P09_01"):
        for kind in ("rgb_frames", "detections"):
            folder = tmp_path / "data" / video[:3] / kind / video
            folder.mkdir(parents=True)
            Image.fromarray(np.zeros((8, 8, 3), np.uint8)).save(folder / "frame_0000000060.jpg")
    (footage,), *_ = load(kind="epic100", path=tmp_path, videos=tmp_path / "data").footage
    assert footage.path == tmp_path / "data/P01/rgb_frames/P01_01"
    assert (footage.info.frame_rate, footage.info.duration_seconds) == (50, 1.2)


@pytest.mark.parametrize("cropped", [True, False])
def test_egtea_reads_its_cropped_clips_or_whole_videos(tmp_path, cropped):
    clips = ["P1-R1-Tea-500-1500-F000006-F000048", "P1-R1-Tea-2250-3000-F000048-F000080"]
    (tmp_path / "verb_idx.txt").write_text("Open 1\nMove Around 2\n")
    (tmp_path / "noun_idx.txt").write_text("cup 1\n")
    (tmp_path / "train_split1.txt").write_text(f"{clips[0]} 1 1 1\n")
    (tmp_path / "test_split1.txt").write_text(f"{clips[1]} 2 2 1\n")
    for name in [f"P1-R1-Tea/{clip}" for clip in clips] if cropped else ["P1-R1-Tea"]:
        write_video(tmp_path / "videos" / f"{name}.mp4", counting_frames(40))
    data = load(kind="egtea", path=tmp_path)
    expected = [(0.25, 1.25), (0.25, 1)] if cropped else [(0.5, 1.5), (2.25, 3)]
    assert [footage.spans[0] for (footage,) in data.footage] == expected
    assert [each.spans for each in data.recordings] == [[(0.5, 1.5)], [(2.25, 3)]]


def test_a_broken_link_and_a_video_under_two_names_are_named(tmp_path):
    table = write_dataset(tmp_path) / "segments.csv"
    table.write_text(table.read_text().replace("v0,0,", "videos/v0,0,"))
    (tmp_path / "videos" / "v1.mp4").unlink()
    (tmp_path / "videos" / "v1.mp4").symlink_to(tmp_path / "unmounted")
    with pytest.raises(EgocastError, match=r"(?s)v1\.mp4: No such file.*write its name one way"):
        load(path=tmp_path)


def test_videos_are_found_among_many_photos(tmp_path):
    write_dataset(tmp_path)
    for number in range(3000):
        (tmp_path / "videos" / f"IMG_{number:04}.JPG").touch()
    assert len(load(path=tmp_path).footage) == 3


def test_extract_takes_whichever_splits_there_are(tmp_path):
    assert len(load("extract", path=write_dataset(tmp_path, splits=["test"])).footage) == 1


def test_a_video_is_held_out_from_those_that_are_sound(tmp_path):
    write_dataset(tmp_path, splits=["", "", ""], length=1)
    (tmp_path / "videos" / "v2.mp4").write_bytes(b"")
    data = load(path=tmp_path, skip_damaged=True)
    assert [each.name for each in data.recordings] == ["v0", "v1"]
    assert data.notes[0].startswith("v2 is left out. Cannot read the video")
    (tmp_path / "videos" / "v1.mp4").write_bytes(b"")
    with pytest.raises(EgocastError, match=r"(?s)too few videos to hold one out.*v1 is left out"):
        load(path=tmp_path, skip_damaged=True)


def test_a_segment_well_past_the_end_is_an_error_even_if_damage_is_not(tmp_path):
    table = write_dataset(tmp_path, length=1) / "segments.csv"
    table.write_text(table.read_text().replace("v0,0,1", "v0,0,1.4"))
    assert load(path=tmp_path).train[0].spans == [(0, 1)]
    table.write_text(table.read_text().replace("1.4", "1.6"))
    with pytest.raises(EgocastError, match=r"row 2: .* to 1\.6 s, but v0\.mp4 ends at 1 s"):
        load(path=tmp_path, skip_damaged=True)


def test_videos_beside_their_table_are_probed_in_a_bucket(tmp_path):
    bucket = UPath(f"memory://{tmp_path.name}/kitchen")
    for file in write_dataset(tmp_path, length=2).rglob("*.*"):
        (bucket / file.name).write_bytes(file.read_bytes())
    found = [(each.path, each.info.duration_seconds) for (each,) in load(path=bucket).footage]
    assert found == [(bucket / f"v{number}.mp4", 2) for number in range(3)]
