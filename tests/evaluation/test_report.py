import base64
import io

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from egocast.core.actions import Action, Taxonomy
from egocast.evaluation.report.charts import Axis
from egocast.evaluation.report.classes import Classes
from egocast.evaluation.report.frames import Moment, read_frames
from egocast.evaluation.report.futures import future_line, verb_lines
from egocast.evaluation.report.scores import headlines, score_tables
from egocast.evaluation.report.timelines import Block, Timeline
from egocast.evaluation.tables import figure
from egocast.media.footage import Footage
from egocast.media.probe import probe
from tests.makers import counting_frames, frame_number, write_video

TAXONOMY = Taxonomy(("take", "wash", "cut"), ("cup", "pan"))
NUMBERS = st.floats(-1e9, 1e9, allow_subnormal=False).map(lambda value: round(value, 9))


@given(st.lists(NUMBERS | st.integers(-(10**9), 10**9), min_size=1, max_size=4), st.booleans())
def test_an_axis_holds_its_values_between_a_few_distinct_ticks(values, is_log):
    values = [abs(value) + 1e-9 for value in values] if is_log else values
    axis = Axis.around("", values, is_log=is_log)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7
    assert all(-1e-5 < axis.share(value) < 1 + 1e-5 for value in values)


def test_ticks_are_round_numbers():
    assert list(Axis.around("", [0.861, 0.93]).ticks.values())[::2] == ["0.86", "0.9", "0.94"]
    assert list(Axis.around("", [1, 3]).ticks.values()) == ["1", "2", "3"]


def test_classes_and_their_confusions_come_commonest_first():
    classes = Classes.compare([0, 1, 1, 1, 1, 2], [1, 1, 2, 2, 0, 2], TAXONOMY.verbs)
    assert classes.accuracies == [("wash", 4, 0.25), ("take", 1, 0), ("cut", 1, 1)]
    assert classes.confusions[0] == ("wash", "cut", 2, 0.5)
    assert len(classes.confusions) == 3


def test_a_future_that_is_a_step_late_is_wrong_only_in_that_step():
    truth = [Action(0, 0), Action(1, 1), Action(2, 0), Action(0, 1)]
    line = future_line("", [Action(1, 1), *truth[:3]], truth, TAXONOMY)
    assert [verb for verb, _ in line.steps] == [
        ("wash", "wrong"),
        ("take", "shifted"),
        ("wash", "shifted"),
        ("cut", "shifted"),
    ]
    assert future_line("", [Action(0, 1)], truth[:1], TAXONOMY).steps == [
        (("take", "right"), ("pan", "wrong"))
    ]
    assert line.distance == 2 / 4


def test_a_detection_is_wrong_unless_it_has_a_true_segments_action_and_time():
    cup, pan = Action(0, 0), Action(0, 1)
    found = [Block((0, 0.9), cup), Block((1, 2), cup), Block((1.8, 3), pan)]
    timeline = Timeline.draw("v", [(0, 1), (1, 2)], [cup, pan], [cup, pan], found)
    assert [each.is_wrong for each in timeline.lanes["detected"]] == [False, True, True]


def test_figures_that_differ_by_rounding_errors_are_written_alike():
    assert figure(0.11249999999999999) == figure(0.11250000000000002)


def test_as_many_verbs_are_shown_as_happened():
    happened, likeliest = verb_lines([0.1, 0.5, 0.9], [Action(0, 0), Action(2, 1)] * 2, TAXONOMY)
    assert happened.steps == [[("take", "")], [("cut", "")]]
    assert likeliest.steps == [[("cut", "right")], [("wash", "wrong")]]


def test_each_task_stands_beside_its_own_baselines():
    metrics = {
        "recognition/action_top1": 0.5,
        "forecast/action_ed": 0.8,
        "baseline/last/action_ed": 0.95,
        "baseline/repeat/action_ed": 0.9,
        "baseline/commonest/action_top1": 0.1,
    }
    assert [each.baseline for each in headlines(metrics)] == [("commonest", 0.1), ("repeat", 0.9)]
    assert score_tables(metrics)["recognition"] == {
        "top-1": {"action": 0.5},
        "top-1, baseline commonest": {"action": 0.1},
    }


def test_a_frame_is_its_segments_middle_and_a_file_that_is_gone_costs_only_its_own(tmp_path):
    path = write_video(tmp_path / "a.mp4", counting_frames(30))
    pieces = [
        Footage(tmp_path / "gone.mp4", probe(path), ((0, 1),)),
        Footage(path, probe(path), ((0, 3), (0.2, 0.8))),
    ]
    frames = read_frames([Moment("a", index) for index in range(3)], {"a": pieces})
    numbers = {
        moment.segment: frame_number(
            np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))
        )
        for moment, address in frames.items()
    }
    assert numbers == {1: 15, 2: 5}
