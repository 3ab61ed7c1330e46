import zipfile
from datetime import time, timedelta

import openpyxl
import pytest

from egocast.core.errors import EgocastError, LimitError, Problems
from egocast.datasets.table import read_table
from tests.datasets.test_table import CLEAN, HEADER, read

ROWS = [
    HEADER.split(","),
    ["a", 0.5, 2, "wash", "NA", "train"],
    ["a", 2, 62.5, "sauté", "007", "train"],
    ["b", 1, 2.25, "wash", "007", "val"],
]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book


def save_and_read(book, folder):
    book.save(folder / "segments.xlsx")
    problems = Problems()
    dataset = read_table(folder, problems)
    problems.raise_if_any()
    return dataset


def test_a_workbook_reads_as_its_csv_does(tmp_path_factory):
    table = [["My kitchen"], [], *([None, *row] for row in ROWS), [*[None] * 9, "a note"]]
    book = workbook([["Read me first"]], table)
    assert save_and_read(book, tmp_path_factory.mktemp("book")) == read(
        tmp_path_factory.mktemp("text"), CLEAN
    )


@pytest.mark.parametrize(
    ("value", "number_format", "seconds"),
    [
        (time(0, 1, 2, 500_000), "mm:ss.0", 62.5),
        (time(1, 2), "h:mm", 62),  # What Excel makes of a typed 1:02.
        (time(1, 2), "h:mm:ss", 3720),
        (timedelta(hours=25, seconds=1), "[h]:mm:ss", 90_001),
        (2.125, "0.0", 2.125),
        (0.1 + 2.2, "General", 2.3),
    ],
)
def test_a_time_cell_means_what_was_typed(tmp_path, value, number_format, seconds):
    book = workbook([ROWS[0], [12, 0, value, True, 7, "train"]])
    book.worksheets[-1]["C2"].number_format = number_format
    book.worksheets[-1]["E2"].number_format = "000"
    dataset = save_and_read(book, tmp_path)
    (recording,) = dataset.splits["train"]
    assert (recording.name, recording.spans) == ("12", [(0, seconds)])
    assert (dataset.taxonomy.verbs, dataset.taxonomy.nouns) == (("TRUE",), ("007",))


def test_a_mistake_has_the_row_that_the_spreadsheet_shows(tmp_path):
    with pytest.raises(EgocastError, match=r"segments\.xlsx, row 7: noun is empty"):
        save_and_read(workbook([[], *ROWS, [], ["b", 3, 4, "wash", "#N/A", "val"]]), tmp_path)


def test_two_tables_are_never_chosen_between(tmp_path):
    with pytest.raises(EgocastError, match="sheets 'Sheet1', 'Sheet2' each have the columns"):
        save_and_read(workbook(ROWS, ROWS[:2]), tmp_path)
    (tmp_path / "segments.csv").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(EgocastError, match=r"segments\.csv and segments\.xlsx list different"):
        save_and_read(workbook(ROWS[:3]), tmp_path)


def test_a_workbook_takes_over_from_the_table_that_was_never_filled_in(tmp_path):
    (tmp_path / "segments.csv").write_text(f"{HEADER}\na.mp4,,,,,\n")
    assert save_and_read(workbook(ROWS), tmp_path).taxonomy.nouns == ("007", "NA")


def test_a_workbook_is_measured_before_it_is_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "segments.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.infolist()[0].file_size = 2**30
    with pytest.raises(LimitError, match="limit of 256 MiB"):
        read_table(tmp_path, Problems())
