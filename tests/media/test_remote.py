import fsspec
import numpy as np
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.spec import AbstractBufferedFile
from PIL import Image
from upath import UPath

from egocast.media import sampling
from egocast.media.clips import FrameRequest
from egocast.media.frame_folders import probe_frames
from egocast.media.probe import probe
from egocast.media.remote import GLANCE_BYTES
from tests.media.clocks import clock_face, read_clock, ticks_at, write_clock

# Filler makes the file large at no cost.
BULKY = {"x264-params": "nal-hrd=cbr:bitrate=2000:vbv-maxrate=2000:vbv-bufsize=200"}


class Bucket:
    """Files in memory that are read by range, as S3's are."""

    def __init__(self):
        self.bytes_read, self.fails_after, self.failure = 0, np.inf, None

    def read(self, file, start, end):
        self.bytes_read += end - start
        if self.bytes_read > self.fails_after:
            self.fails_after = np.inf  # The next attempt would succeed.
            raise self.failure
        return file.fs.cat_file(file.path, start, end)


@pytest.fixture
def bucket(monkeypatch):
    bucket = Bucket()
    monkeypatch.setattr(AbstractBufferedFile, "_fetch_range", lambda *given: bucket.read(*given))
    monkeypatch.setattr(MemoryFileSystem, "_open", fsspec.AbstractFileSystem._open)
    monkeypatch.setattr(sampling, "PASS_BYTES", GLANCE_BYTES)
    return bucket


@pytest.fixture(scope="module", params=["mp4", "mkv", "ts"])
def video(request, tmp_path_factory):
    """A minute, in 15 MB."""
    local = tmp_path_factory.mktemp("remote") / f"v.{request.param}"
    path = UPath(f"memory://videos/{local.name}")
    path.write_bytes(write_clock(local, range(1500), options=BULKY).read_bytes())
    yield path
    path.unlink()


def test_only_the_parts_that_are_needed_are_fetched(video, bucket):
    assert probe(video).duration_seconds == 60
    assert 0 < bucket.bytes_read < video.stat().st_size / 4
    bucket.bytes_read = 0
    assert ticks_at(video, [1, 58]) == [25, 1450]
    assert video.suffix == ".ts" or bucket.bytes_read < video.stat().st_size / 3


@pytest.mark.parametrize(
    ("after", "failure"),
    [(0, OSError), (GLANCE_BYTES, ConnectionError), (9e6, EOFError), (9e6, KeyboardInterrupt)],
)
def test_a_failure_of_the_store_is_not_blamed_on_the_video(video, bucket, capfd, after, failure):
    bucket.fails_after, bucket.failure = after, failure("the store is away")
    with pytest.raises(failure, match="the store is away"):
        ticks_at(video, range(60))
    assert not capfd.readouterr().err


def test_a_folder_of_frames_may_be_in_a_bucket(tmp_path):
    folder = UPath(f"memory://{tmp_path.name}")
    for number in range(1, 11):
        with (folder / f"frame_{number}.png").open("wb") as file:
            Image.fromarray(clock_face(number)).save(file, "png")
    request = FrameRequest(np.array([[0.3, 0.95]]), 4, 4)
    (clip,) = sampling.sample(folder, probe_frames(folder, 10), request, None)
    assert [read_clock(each) for each in clip.pixels] == [3, 9]
