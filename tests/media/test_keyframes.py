from egocast.media.footage import Footage
from egocast.media.keyframes import quick_times
from egocast.media.probe import probe
from tests.makers import counting_frames, write_video


def test_a_keyframe_is_taken_only_from_well_within_a_span(tmp_path):
    # With no change of scene, H.264's second keyframe is frame 250, which here is at 25 s.
    path = write_video(tmp_path / "still.mp4", counting_frames(1) * 300)
    spans = [(24, 28), (22, 26), (25, 29), (10, 12)]
    assert quick_times(Footage(path, probe(path), ()), spans) == [25, 25, 27, 11]
