import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from egocast.core.windows import (
    ForecastSettings,
    context_windows,
    distinct_windows,
    evenly_spaced,
)

SIZES = st.integers(1, 9)


@given(st.integers(0, 30), SIZES, SIZES, st.booleans())
def test_the_cuts_give_every_run_of_a_past_and_a_future_once(count, observed, length, last_window):
    protocol = ForecastSettings(observed=observed, length=length, last_window=last_window)
    segments, size = list(range(count)), observed + length
    runs = [segments[at : at + size] for at in range(count - size + 1)]
    assert [(segments[cut], segments[protocol.future(cut)]) for cut in protocol.cuts(count)] == [
        (run[observed - 1], run[observed:]) for run in (runs if last_window else runs[:-1])
    ]


@given(st.integers(1, 12), SIZES, st.data())
def test_a_window_is_a_slice_of_the_padded_video_up_to_its_last_segment(count, size, data):
    position = data.draw(st.integers(0, size - 1))
    padded = [0] * position + list(range(count)) + [count - 1] * size
    windows = context_windows(range(count), count - 1, size=size, position=position)
    assert windows.tolist() == [padded[at : at + size] for at in range(count)]


@given(st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=3), min_size=1, max_size=20))
def test_distinct_windows_give_the_windows_back(windows):
    distinct, rows = distinct_windows(np.array(windows))
    assert distinct[rows].tolist() == windows
    assert len(distinct) == len(set(map(tuple, windows)))


@given(st.integers(1, 200), st.integers(1, 50))
def test_evenly_spaced_numbers_have_gaps_within_one_of_each_other(count, most):
    gaps = np.diff([*evenly_spaced(count, most), count])
    assert len(gaps) == min(count, most)
    assert max(1, gaps.max() - 1) <= gaps.min()
