import h5py
import numpy as np
import psutil
import pytest
import torch

from egocast.core.actions import Recording, Segment
from egocast.core.errors import EgocastError
from egocast.perception.features import Track
from egocast.perception.imports import find_features
from egocast.perception.settings import FeatureSettings

RECORDING = Recording("v", (Segment(1, 3, id="v_1"), Segment(3.1, 3.3, id="v_0")))


def find(folder, **settings):
    return find_features(FeatureSettings(path=folder, **settings), [RECORDING], ["video", "audio"])


def write_hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(f"visual_features/{name}", data=array, compression="gzip")


def test_hdf5_arrays_come_in_the_order_of_the_segments(tmp_path):
    write_hdf5(tmp_path / "any_name.hdf5", {"v_0": np.zeros((10, 7)), "v_1": np.ones((10, 7))})
    (sources,) = find(tmp_path)
    assert list(sources) == ["video"]
    assert sources["video"].read().clips.mean((1, 2)).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"v_0": np.zeros((10, 7))}, "visual_features has no v_1"),
        ({"v_0": np.zeros((10, 7)), "v_1": np.zeros((10, 8))}, r"v_1 is \(10, 8\)"),
        ({"v_0": np.zeros((10, 7)), "v_1": np.full((10, 7), np.nan)}, "NaN"),
    ],
)
def test_missing_or_broken_features_are_named(tmp_path, arrays, message):
    write_hdf5(tmp_path / "train.hdf5", arrays)
    with pytest.raises(EgocastError, match=message):
        find(tmp_path)[0]["video"].read()


@pytest.mark.parametrize("suffix", ["npy", "pt"])
def test_an_array_per_video_gives_no_row_that_ends_after_its_segment(tmp_path, suffix):
    rows = torch.arange(10.0)[:, None].expand(10, 5)  # Row n covers n/2 to n/2 + 1 seconds.
    np.save(tmp_path / "v.npy", rows) if suffix == "npy" else torch.save(rows, tmp_path / "v.pt")
    (sources,) = find(tmp_path, window=30, stride=15, clips=3)
    assert sources["video"].read().clips[..., 0].tolist() == [[2, 3, 4], [4, 4, 4]]


def test_an_array_needs_its_window_and_stride_and_must_cover_the_segments(tmp_path):
    np.save(tmp_path / "v.npy", np.zeros((10, 5)))
    with pytest.raises(EgocastError, match=r"features\.window=32"):
        find(tmp_path)
    with pytest.raises(EgocastError, match=r"a segment stops at 3\.3 s"):
        find(tmp_path, window=2, stride=1)


def test_stored_features_are_mapped_and_not_loaded(tmp_path):
    Track(torch.ones(2000, 10, 2304), torch.ones(2000, dtype=torch.bool)).save(tmp_path)
    before = psutil.Process().memory_info().rss
    track = Track.load(tmp_path)
    assert track.clips[1234, 5].sum() == 2304
    assert psutil.Process().memory_info().rss - before < track.clips.nbytes / 10
