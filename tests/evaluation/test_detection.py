import pytest

from egocast.core.actions import Action
from egocast.evaluation.detection import Instance, detection_metrics

CUT, WASH = Action(0, 0), Action(1, 0)
TRUTH = [Instance("a", (0, 10), CUT), Instance("a", (20, 30), CUT), Instance("b", (0, 10), WASH)]


def test_detection_metrics_worked_out_by_hand():
    found = [
        Instance("a", (0, 10), CUT, (0.9,) * 3),
        Instance("a", (1, 10), CUT, (0.8,) * 3),  # The same action again.
        Instance("a", (20, 23.5), CUT, (0.7,) * 3),  # It overlaps by 0.35.
        Instance("b", (0, 10), CUT, (0.6,) * 3),  # Only its noun is right.
    ]
    metrics = detection_metrics(found, TRUTH)
    loose, strict = (1 + 2 / 3) / 2 / 2, 1 / 2 / 2
    assert metrics["action_map_at_30"] == pytest.approx(loose)
    assert metrics["verb_map_at_40"] == pytest.approx(strict)
    assert metrics["action_map"] == pytest.approx((3 * loose + 2 * strict) / 5)
    assert metrics["noun_map_at_10"] == pytest.approx((1 + 3 / 4 + 3 / 4) / 3)
    assert (metrics["action_f1"], metrics["noun_f1"]) == pytest.approx((2 / 7, 4 / 7))


def test_finding_nothing_scores_nothing():
    assert set(detection_metrics([], TRUTH).values()) == {0}
