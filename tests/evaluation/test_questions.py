from egocast.core.actions import Recording, Segment
from egocast.core.windows import ForecastSettings
from egocast.evaluation.questions import cut_at_future, overlaps_future, window_questions

RECORDING = Recording(
    "v", tuple(Segment(*span) for span in [(0, 9), (1, 2), (3, 5), (3, 6), (7, 8)])
)
QUESTIONS = window_questions(RECORDING, ForecastSettings(observed=1, length=1))


def test_only_the_observed_segments_count_as_overlap():
    assert [overlaps_future(RECORDING, each, observed=1) for each in QUESTIONS] == [
        True,
        False,
        True,
        False,
    ]


def test_every_segment_within_reach_is_cut_where_the_future_starts():
    views, shortened = cut_at_future(RECORDING, QUESTIONS, reach=3)
    spans = RECORDING.spans + [segment.span for segment in shortened]
    assert [[spans[row] for row in view] for view in views] == [
        [(0, 1)],
        [(0, 3), (1, 2)],
        [(0, 3), (1, 2), (2.98, 3)],
        [(1, 2), (3, 5), (3, 6)],
    ]
    assert len(shortened) == 3
