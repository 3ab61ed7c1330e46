"""Reading recognitions and forecasts that were made elsewhere."""

import json

import pytest

import egocast
from egocast.api.checking import plan_job
from tests.makers import ROUTINE, write_csv

HEADER = ("video", "start", "stop", "verb", "noun")
ROWS = [("b", at, at + 1, *label) for at, label in enumerate(ROUTINE)]
CUP = {"verb": "lift", "noun": "cup"}
LINES = [{"video": "b", "last_observed": at, "futures": [[CUP, CUP]]} for at in (0, 1)]


@pytest.fixture
def dataset(tmp_path):
    rows = [*(("a", *row[1:], "train") for row in ROWS), *((*row, "val") for row in ROWS)]
    write_csv(tmp_path / "segments.csv", [(*HEADER, "split"), *rows])
    return {"dataset.path": tmp_path, "forecast.observed": 1, "forecast.length": 2}


def write_lines(path, lines):
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def test_rows_are_matched_however_they_are_written(dataset, tmp_path):
    (file := tmp_path / "theirs.csv").write_text(
        "Noun;Verb;Video;Start;Stop\n007;Turn on, slowly;B.mp4;0:03;4,0\ncup;lift;b;0,01;1\n"
        "NA;lift;b;1;2\nCUP;lift;b;2;3\ncup;lift;a;0;1\n"
    )
    metrics = egocast.score(file, dataset, quiet=True).metrics
    assert [metrics[f"recognition/{part}_top1"] for part in ("verb", "noun")] == [3 / 4, 2 / 4]


def test_forecasts_are_scored_by_their_closest_future(dataset, tmp_path):
    metrics = egocast.score(write_lines(tmp_path / "f.jsonl", LINES), dataset, quiet=True).metrics
    assert (metrics["forecast/verb_ed"], metrics["forecast/noun_ed"]) == (2 / 4, 3 / 4)


def test_a_table_without_splits_is_scored_on_the_held_out_videos_or_on_all(dataset, tmp_path):
    every = [*ROWS, *(("a", *row[1:]) for row in ROWS)]
    write_csv(tmp_path / "segments.csv", [HEADER, *every])
    for rows in (ROWS, every):
        file = write_csv(tmp_path / "theirs.csv", [HEADER, *rows])
        assert len(plan_job("mtcn", dataset, {"score": file}).recognition_test.truth) == len(rows)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[1:], "is missing the row of b from 0 to 1 s"),
        ([*ROWS, ROWS[0]], "row 6: b from 0 to 1 has a row already"),
        ([*ROWS, ("b", 9, 10, "lift", "cup")], "row 6: the dataset has no segment of b from 9"),
        ([*ROWS[1:], ("b", 0, 1, "lift", "cupp")], "row 5: 'cupp' is not a noun.*mean 'cup'"),
    ],
)
def test_a_wrong_row_is_named(dataset, tmp_path, rows, message):
    file = write_csv(tmp_path / "theirs.csv", [HEADER, *rows])
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.score(file, dataset)
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.check("forecast", dataset | {"past": file})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (
            {"last_observed": 0},
            r"(?s)missing the forecast of b at last_observed 1.*row 2.*duplicate",
        ),
        ({"last_observed": 3}, "row 2: the dataset has no window of b at last_observed 3"),
        ({"futures": [[CUP]]}, "row 2 has a future of 1 actions, but forecast.length is 2"),
        ({"futures": [[CUP, CUP]] * 6}, "row 2 has 6 futures, but forecast.futures is 5"),
        ({"futures": [[CUP, CUP | {"verb": "fly"}]]}, "row 2: 'fly' is not a verb"),
        ({"futures": [[CUP, {"verb": "lift"}]]}, r"row 2: futures\.0\.1\.noun: Field required"),
    ],
)
def test_a_wrong_line_is_named(dataset, tmp_path, second, message):
    with pytest.raises(egocast.EgocastError, match=message):
        egocast.score(write_lines(tmp_path / "f.jsonl", [LINES[0], LINES[1] | second]), dataset)
