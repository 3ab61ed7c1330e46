import csv
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egocast.core.actions import label_key
from egocast.core.errors import EgocastError
from egocast.datasets.sheets import as_text
from egocast.datasets.table import COLUMNS
from egocast.datasets.times import parse_seconds
from tests.datasets.test_table import CLEAN, read

WORDS = st.text("aZ07,;|\"'=+-@.é鍋ж", min_size=1, max_size=4)
LABELS = st.lists(WORDS, min_size=1, max_size=2).map(" ".join).filter(lambda text: text[0] != "'")
HUNDREDTHS = st.integers(0, 500_000)


@st.composite
def segments(draw):
    labels = st.sampled_from(draw(st.lists(LABELS, min_size=1, max_size=4, unique_by=label_key)))
    times = st.lists(HUNDREDTHS, min_size=2, max_size=2, unique=True).map(sorted)
    rows = st.tuples(st.sampled_from(["a", "007", "день 2"]), times, labels, labels)
    return draw(st.lists(rows, min_size=1, max_size=6))


def clock(hundredths):
    return f"{hundredths // 6000}:{hundredths % 6000 / 100:05.2f}"


@st.composite
def saved(draw, rows):
    """Write the rows in one of the ways that people and spreadsheets do."""
    delimiter, mark = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(".,"))
    time = draw(st.sampled_from([clock, lambda hundredths: str(hundredths / 100)]))
    header = [draw(st.sampled_from([name, f" {name.upper()} "])) for name in (*COLUMNS, "note")]
    body = [
        [
            video + draw(st.sampled_from(["", ".mp4", ".MOV"])),
            *(time(each).replace(".", mark) for each in times),
            *(f" {as_text(label)} " for label in labels),
            "train",
            draw(WORDS),
        ]
        for video, times, *labels in rows
    ]
    order = draw(st.permutations(range(len(header))))
    lines = [header, *draw(st.permutations([*body, [""] * len(header)]))]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=delimiter, lineterminator=draw(st.sampled_from(["\n", "\r\n"]))
    )
    writer.writerows(draw(st.sampled_from([[], [["My kitchen"], []]])))
    writer.writerows([line[index] for index in order] for line in lines)
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("table")


@given(segments(), st.data())
def test_a_table_holds_its_segments_however_it_was_saved(folder, rows, data):
    dataset = read(folder, data.draw(saved(rows)))
    found = [
        (each.name, segment.span, *dataset.taxonomy.names(segment.action).values())
        for each in dataset.splits["train"]
        for segment in each.segments
    ]
    assert found == sorted(
        (video, (start / 100, stop / 100), *labels) for video, (start, stop), *labels in rows
    )


@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.binary(max_size=6) | WORDS.map(str.encode))
def test_a_spoilt_table_is_read_or_refused_by_name(folder, at, lost, noise):
    content = CLEAN.encode()
    try:
        dataset = read(folder, content[:at] + noise + content[at + lost :])
    except EgocastError as error:
        assert "segments.csv" in str(error)  # noqa: PT017
    else:
        spans = [span for own in dataset.splits.values() for each in own for span in each.spans]
        assert spans
        assert all(0 <= start < stop for start, stop in spans)


@given(HUNDREDTHS, st.sampled_from(".,"))
def test_minutes_and_seconds_are_the_same_number_with_either_mark(hundredths, mark):
    assert parse_seconds(clock(hundredths).replace(".", mark)) == hundredths / 100


@given(st.text("0159:., 'e-+s\uff11²", max_size=12) | st.text())
def test_any_text_is_a_time_or_nothing(text):
    seconds = parse_seconds(text)
    assert seconds is None or 0 <= seconds < math.inf
