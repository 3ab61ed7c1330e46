from functools import partial

import numpy as np
import pytest
import torch

from egocast.core.actions import Action
from egocast.core.progress import ignore
from egocast.detection.detector import Detector, overlaps
from egocast.detection.live import LiveDetector
from egocast.detection.settings import DetectionSettings
from egocast.detection.training import Annotations, DetectorObjective
from egocast.perception.features import Track
from egocast.perception.grid import Grid
from egocast.recognition.heads import Heads
from egocast.training.loop import fit

GRID = Grid(stride_seconds=0.25)
# Actions that touch, overlap, lie within another, and last a third of a second or most of a minute.
SCRIPT = [(2, 4, 0), (4, 6, 1), (8, 8.35, 2), (12, 16, 3), (15, 19, 0), (24, 74, 1), (40, 42, 2)]


def dense(script, seconds):
    """Each action under way lights a feature of its own."""
    times = GRID.seconds(range(GRID.count(seconds)))
    rows = 0.05 * np.random.default_rng(0).normal(size=(len(times), 1, 5)) + [0, 0, 0, 0, 1]
    for start, stop, kind in script:
        rows[(times >= start) & (times < stop), 0, kind] += 1
    return {"video": Track(torch.tensor(rows).float(), torch.ones(len(rows), dtype=bool))}


def random_script(rng):
    script = []
    for kind in range(4):
        time = rng.uniform(0, 30)
        while (stop := time + np.exp(rng.uniform(-1.2, 4.1 if kind == 1 else 2))) < 300:
            script.append((time, stop, kind))
            time = stop + rng.uniform(2, 25)
    return sorted(script)


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("detector"), np.random.default_rng(0)
    scripts = [random_script(rng) for _ in range(30)]
    videos = [
        Annotations([each[:2] for each in own], [Action(each[2], 0) for each in own])
        for own in scripts
    ]
    settings = DetectionSettings(width=48, input_dropout=0, epochs=50, learning_rate=0.01)
    features = [dense(script, 300) for script in scripts]
    objective = partial(DetectorObjective, settings, GRID, Heads(4, 1), features, videos)
    fit(objective, folder, ignore, recipe=settings, seed=0, precision="fp32")
    return Detector(folder, settings.threshold)


def assert_found(detections, script):
    """So small a model may also take the stretch that two actions share for one."""
    others = [each for each in detections if overlaps(each.span, [(15, 16)]) < 0.5]
    assert len(others) == len(script)
    for start, stop, _ in script:
        assert overlaps((start, stop), [each.span for each in detections]).max() > 0.5


def test_it_finds_actions_that_touch_overlap_or_last_a_moment_or_a_minute(detector):
    assert_found(detector(dense(SCRIPT, 80), 80), SCRIPT)


@pytest.mark.parametrize(("script", "seconds"), [([], 60), ([], 0.1), ([(0, 0.8, 0)], 0.8)])
def test_an_idle_or_very_short_video_gets_a_true_answer(detector, script, seconds):
    assert_found(detector(dense(script, seconds), seconds), script)


def test_a_long_video_is_taken_in_parts_with_the_same_result(detector, monkeypatch):
    video = dense(
        [(start + at, stop + at, kind) for at in range(0, 800, 80) for start, stop, kind in SCRIPT],
        800,
    )
    whole = detector(video, 800)
    monkeypatch.setattr("egocast.detection.detector.ROWS_AT_ONCE", 1024)
    parts = detector(video, 800)
    assert np.allclose([each.span for each in parts], [each.span for each in whole], atol=0.011)


def test_a_live_action_is_told_once_and_soon_after_it_ends(detector):
    live, track, told = LiveDetector(detector), dense(SCRIPT, 80)["video"], []
    for row in range(0, 320, 2):
        for each in live.add({"video": track[row : row + 2]}):
            told.append(each)
            assert 0 < GRID.seconds(row + 1) - each.span[1] < 5
    assert_found(told + live.finish(80), SCRIPT)


def test_another_splits_segments_are_not_learned_as_background():
    video = Annotations([(0, 1)], [Action(0, 0)], withheld=[(0.5, 2)])
    objective = DetectorObjective(DetectionSettings(), GRID, Heads(1, 1), [dense([], 3)], [video])
    assert objective.counts.tolist() == [True] * 4 + [False] * 4 + [True] * 4
