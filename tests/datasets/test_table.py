import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from egocast.core.actions import Action
from egocast.core.errors import EgocastError, LimitError, Problems
from egocast.datasets.segments import read_segments
from egocast.datasets.table import read_table
from egocast.datasets.times import parse_seconds
from egocast.datasets.videos import VideoFolder
from tests.makers import write_csv

CLEAN = """\
video,start,stop,verb,noun,split
a,0.5,2,wash,NA,train
a,2,62.5,sauté,007,train
b,1,2.25,wash,007,val
"""


def read(folder, content):
    (folder / "segments.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    problems = Problems()
    dataset = read_table(folder, problems)
    problems.raise_if_any()
    return dataset


def test_classes_are_the_sorted_names_of_all_splits(tmp_path):
    dataset = read(tmp_path, CLEAN)
    assert dataset.taxonomy.verbs == ("sauté", "wash")
    assert dataset.taxonomy.nouns == ("007", "NA")
    (train,) = dataset.splits["train"]
    assert train.spans == [(0.5, 2), (2, 62.5)]
    assert train.actions == (Action(1, 1), Action(0, 0))


HEADER, *ROWS = CLEAN.splitlines()
SAVED_AS = {
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "title and empty rows": "My kitchen,,\n\n" + CLEAN.replace("\nb", "\n,,,,,\n\nb"),
    "rows in any order": "\n".join([HEADER, *reversed(ROWS)]),
    "spaces and capitals": CLEAN.replace("video,start", " Video , START").replace(
        "2.25,wash", "2.25, Wash "
    ),
    "clock times": CLEAN.replace("62.5", "1:02.5").replace("2.25", "00:00:02.25"),
    "a video in two cases": CLEAN.replace("a,0.5", "A,0.5"),
    "invisible marks": CLEAN.replace("2.25,wash", "2.25,\u200bwash\x00"),
    "extensions": CLEAN.replace("a,0.5", "a.MP4,0.5"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "a full stop after a label": CLEAN.replace("2.25,wash", "2.25,Wash."),
    "rows still to fill in": CLEAN + "c.mp4,,,,,\n",
    "two tables joined": CLEAN.replace("\nb", f"\n{HEADER}\nb"),
    "extra column": "\n".join(f"note,{line}" for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


def test_every_mistake_is_listed_with_its_row_and_value(tmp_path):
    bad = """\
a,5,4,wash,cup,train
a,soon,4,wash,cup,train
a,1,2,,cup,train
a,1,2,wash,cup,tran
a,"1,234",2000,wash,cup,val
a,1,5,2,wash,cup,val
a,1,2,wash,cup,
"""
    with pytest.raises(EgocastError) as error:
        read(tmp_path, CLEAN + bad)
    for expected in (
        "segments.csv, row 5: stop is 4, but start is 5",
        "row 6: start is 'soon'",
        "row 7: verb is empty",
        "row 8: split is 'tran'",
        "row 9: start is '1,234', which can be read two ways",
        "row 10: 7 cells under 6 columns",
        "row 11: split is empty, but other rows have one",
    ):
        assert expected in str(error.value)


@pytest.mark.parametrize("ending", ["", 'c,0,1,wash,007,val,"fine"\n'])
def test_an_unclosed_quote_does_not_swallow_the_rows_after_it(tmp_path, ending):
    table = CLEAN.replace("split", "split,notes").replace("NA,train", 'NA,train,"blurry')
    with pytest.raises(EgocastError, match="row 2: a quote opens here"):
        read(tmp_path, table + ending)


def test_a_point_among_decimal_commas_is_not_guessed_at(tmp_path):
    with pytest.raises(
        EgocastError,
        match=r"'1\.100', which can be read two ways; write 1\.1000 if .* or else 1100",
    ):
        read(tmp_path, SAVED_AS["semicolons and decimal commas"] + "b;1.100;1.200;wash;007;val")


@pytest.mark.parametrize(
    ("rows", "span"),
    [
        ('a,"1,250","2,5",wash,cup', (1.25, 2.5)),
        ("a;1,250;2,500;wash;cup", (1.25, 2.5)),
        ("a\t1.250\t2.500\twash\tcup\ttakes 1,2", (1.25, 2.5)),
        ("a;1,250;2,500;pour;0.5", (1.25, 2.5)),
        ("a;1 250;1 250,5;wash;cup", (1250, 1250.5)),
    ],
)
def test_the_other_numbers_tell_what_a_mark_means(tmp_path, rows, span):
    header = "video,start,stop,verb,noun,note".replace(",", rows[1])
    assert read(tmp_path, f"{header}\n{rows}").splits["train"][0].spans == [span]


@pytest.mark.parametrize("header", ["video,start,stop,verb,noun", HEADER])
def test_with_no_splits_whole_videos_are_held_out(tmp_path, header):
    rows = (f"v{video:02},{at},{at + 1},wash,cup" for video in range(12) for at in range(2))
    splits = read(tmp_path, "\n".join([header, *rows])).divided().splits
    assert [(each.name, len(each.segments)) for each in splits["val"]] == [("v01", 2), ("v11", 2)]
    assert len(splits["train"]) == 10


def test_a_label_that_runs_into_an_empty_split_column_is_the_only_mistake(tmp_path):
    with pytest.raises(EgocastError, match=r"^\S+, row 3: split is 'tap'"):
        read(tmp_path, f"{HEADER}\na,0,1,wash,cup\na,1,2,turn on, slowly,tap")


def test_a_table_beyond_the_limits_is_refused(tmp_path):
    with pytest.raises(LimitError, match="limit of 2,000,000 rows"):
        read(tmp_path, CLEAN + "\n" * 2_000_000)
    with (tmp_path / "segments.csv").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(LimitError, match="limit of 256 MiB"):
        read_table(tmp_path, Problems())


def test_a_note_may_have_several_lines(tmp_path):
    table = CLEAN.replace("split", "split,notes").replace(
        "NA,train", 'NA,train,"dark,\nbut fine, I think"'
    )
    assert read(tmp_path, table) == read(tmp_path, CLEAN)


def test_videos_of_one_name_are_told_apart_by_their_folders(tmp_path):
    table = write_csv(
        tmp_path / "t.csv", [("video", "start", "stop"), ("mon/GX.MP4", 0, 1), ("tue/GX.MP4", 2, 3)]
    )
    assert [each.span for each in read_segments(table, tmp_path / "tue/GX.MP4", Problems())] == [
        (2, 3)
    ]
    with pytest.raises(EgocastError, match="beyond doubt"):
        read_segments(table, tmp_path / "GX.MP4", Problems())


@given(
    st.text(
        st.characters(categories=["Lo", "Ll", "So"], min_codepoint=0xA1), min_size=1, max_size=6
    )
)
def test_utf8_labels_in_any_script_survive(tmp_path_factory, label):
    dataset = read(tmp_path_factory.mktemp("script"), f"{HEADER}\na,0,1,{label},cup,train\n")
    assert dataset.taxonomy.verbs == (unicodedata.normalize("NFC", label),)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"PK\x03\x04\x14\x00\x08\xe9", "save it as .xlsx or as CSV")],
)
def test_an_empty_file_or_a_workbook_is_named(tmp_path, content, message):
    with pytest.raises(EgocastError, match=message):
        read(tmp_path, content)


def test_a_missing_column_is_named(tmp_path):
    with pytest.raises(EgocastError, match="no column stop"):
        read(tmp_path, CLEAN.replace("stop", "finish"))


def test_a_split_may_have_no_labels_at_all(tmp_path):
    (test,) = read(tmp_path, CLEAN + "c,0,1,,,test\n").splits["test"]
    assert (test.spans, test.actions) == ([(0, 1)], ())


def test_a_table_of_several_videos_gives_only_the_asked_for_video(tmp_path):
    table = tmp_path / "segments.csv"
    table.write_text(CLEAN, encoding="utf-8")
    assert [each.span for each in read_segments(table, tmp_path / "b.mp4", Problems())] == [
        (1, 2.25)
    ]
    with pytest.raises(EgocastError, match="not 'c'"):
        read_segments(table, tmp_path / "c.mp4", Problems())


@pytest.mark.parametrize("must_name_it", [False, True])
@pytest.mark.parametrize(
    "content", ["start,stop\n", f"{HEADER}\nb.mp4,,,,,", f"{HEADER}\n{ROWS[0]}\nb.mp4,,,,,"]
)
def test_a_video_whose_times_are_not_filled_in_is_named(tmp_path, content, must_name_it):
    (table := tmp_path / "t.csv").write_text(content)
    with pytest.raises(EgocastError, match=r"t\.csv lists no segments of b\.mp4"):
        read_segments(table, tmp_path / "b.mp4", Problems(), must_name_it=must_name_it)


def test_one_videos_table_serves_a_renamed_copy_whatever_else_is_to_be_filled_in(tmp_path):
    (table := tmp_path / "t.csv").write_text(f"{HEADER}\n{ROWS[0]}\nb.mp4,,,,,")
    (segment,) = read_segments(table, tmp_path / "copy.mp4", Problems())
    assert segment.span == (0.5, 2)


@given(st.integers(0, 10**7))
def test_a_clock_time_is_the_same_number_as_its_seconds(hundredths):
    minutes, rest = divmod(hundredths, 6000)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{rest / 100:05.2f}"
    assert parse_seconds(clock) == parse_seconds(f"{hundredths / 100:.2f}") == hundredths / 100


@pytest.mark.parametrize("text", ["1,062.5", "1.062,5", "1 062,5", "17:42.5", "\uff11062.5"])
def test_a_long_time_is_read_however_it_is_grouped(text):
    assert parse_seconds(text) == 1062.5


@pytest.mark.parametrize("text", ["", "-1", "nan", "inf", "1:75", "1.2.3", "1:2:3:4", "9" * 400])
def test_what_is_not_a_time_is_refused(text):
    assert parse_seconds(text) is None


def test_videos_are_found_at_any_depth_and_never_guessed(tmp_path):
    for name in (
        "P01/videos/P01_01.MP4",
        "P01/rgb_frames/P01_01/frame_0000000001.jpg",
        "x/twin.mp4",
        "y/twin.mov",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    folder = VideoFolder(tmp_path, has_frames=True)
    assert folder.find("P01_01", "row 2") == tmp_path / "P01/videos/P01_01.MP4"
    assert folder.find("y/twin", "row 2") == tmp_path / "y/twin.mov"
    with pytest.raises(EgocastError, match="fits both"):
        folder.find("twin", "row 2")
    with pytest.raises(EgocastError, match=r"row 2: video is 'twim'.*Did you mean 'twin'"):
        folder.find("twim", "row 2")
