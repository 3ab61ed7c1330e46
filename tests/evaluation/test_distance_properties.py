from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from egocast.evaluation.metrics import edit_distances

VIEWS = {"verb": lambda action: action[0], "noun": lambda action: action[1], "action": tuple}


@cache
def levenshtein(first, second):
    if not (first and second):
        return len(first + second)
    return min(
        levenshtein(first[1:], second) + 1,
        levenshtein(first, second[1:]) + 1,
        levenshtein(first[1:], second[1:]) + (first[0] != second[0]),
    )


@st.composite
def forecasts_and_truths(draw):
    count, futures, length = (draw(st.integers(1, most)) for most in (3, 3, 6))
    ids = st.sampled_from([0, 1, 70_000])
    shapes = (count, futures, length, 2), (count, length, 2)
    return [draw(arrays(np.int64, shape, elements=ids, fill=st.nothing())) for shape in shapes]


@given(forecasts_and_truths())
def test_the_distance_is_the_textbooks_to_the_closest_future(case):
    forecasts, truths = case
    metrics = edit_distances(forecasts, truths)
    for part, view in VIEWS.items():
        edits = np.array(
            [
                [levenshtein(tuple(map(view, each)), tuple(map(view, truth))) for each in futures]
                for futures, truth in zip(forecasts, truths, strict=True)
            ]
        )
        assert metrics[f"{part}_ed"] == pytest.approx(edits.min(1).mean() / truths.shape[1])
        assert metrics[f"first/{part}_ed"] == pytest.approx(edits[:, 0].mean() / truths.shape[1])
        # A swap saves at most one edit of two.
        assert metrics[f"{part}_ed"] / 2 <= metrics[f"{part}_damerau"] <= metrics[f"{part}_ed"]
