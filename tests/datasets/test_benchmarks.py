"""The readers, on the benchmarks' own files."""

import pytest

from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import DatasetSettings
from egocast.datasets.readers import read_dataset
from tests.makers import read_csv, write_csv, write_ego4d, write_epic100


def read(kind, path, **settings):
    problems = Problems()
    dataset = read_dataset(DatasetSettings(kind=kind, path=path, **settings), problems)
    problems.raise_if_any()
    return dataset


def segments(dataset, split):
    return [segment for recording in dataset.splits[split] for segment in recording.segments]


def test_epic100(shared_data):
    dataset = read("epic100", shared_data / "epic100", train_on="train,val", evaluate_on="test")
    assert (len(dataset.taxonomy.verbs), len(dataset.taxonomy.nouns)) == (97, 300)
    assert [len(segments(dataset, split)) for split in ("train", "val", "test")] == [
        67_217,
        9_668,
        13_092,
    ]
    first = segments(dataset, "val")[0]
    assert (first.id, first.span) == ("P01_11_0", (0, 1.89))
    assert dataset.taxonomy.names(first.action) == {"verb": "take", "noun": "plate"}
    assert not any(recording.actions for recording in dataset.splits["test"])
    unseen = [each for each in dataset.splits["val"] if each.name in dataset.subsets.unseen_videos]
    assert sum(len(each.segments) for each in unseen) == 1_065
    assert (len(dataset.subsets.tail_verbs), len(dataset.subsets.tail_nouns)) == (86, 228)


def test_time_times_frame_rate_gives_epics_frame_columns(shared_data):
    dataset = read("epic100", shared_data / "epic100", train_on="train,val", evaluate_on="test")
    rates = {each.name: each.frame_rate for split in dataset.splits.values() for each in split}
    for split, table in (("val", "validation"), ("test", "test_timestamps")):
        stops = {segment.id: segment.stop_seconds for segment in segments(dataset, split)}
        for row in read_csv(shared_data / "epic100" / f"EPIC_100_{table}.csv"):
            frame = stops[row["narration_id"]] * rates[row["video_id"]]
            assert abs(frame - int(row["stop_frame"])) <= 1.01


def test_epic55_holds_out_whole_videos(shared_data):
    dataset = read("epic55", shared_data / "epic55")
    assert (len(dataset.taxonomy.verbs), len(dataset.taxonomy.nouns)) == (125, 352)
    assert len(segments(dataset, "train")) + len(segments(dataset, "val")) == 28_472
    train, val = ({each.name for each in dataset.splits[split]} for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (244, 28, set())


@pytest.mark.parametrize(("fold", "tested"), [(1, 2_022), (2, 2_022), (3, 2_021)])
def test_egtea_numbers_its_actions_as_its_own_index_does(shared_data, fold, tested):
    dataset = read("egtea", shared_data / "egtea", fold=fold)
    assert len(segments(dataset, "val")) == tested
    assert len(segments(dataset, "train")) == 10_321 - tested
    index = (shared_data / "egtea/raw_annotations/cls_label_index.csv").read_text().splitlines()[1:]
    listed = [
        (row[2].strip(), row[3].strip().split(",")[0])
        for row in (line.split(";") for line in index)
    ]
    assert [
        tuple(dataset.taxonomy.names(action).values()) for action in dataset.numbered_actions
    ] == listed


@pytest.mark.parametrize(
    ("name", "classes", "first"),
    [("ek55", "epic55", ("open", "cupboard")), ("egtea", "egtea", ("Take", "pasta_container"))],
)
def test_egotopo_takes_its_names_from_the_datasets_own_files(shared_data, name, classes, first):
    dataset = read("egotopo", shared_data / "egotopo" / name, classes=shared_data / classes)
    assert tuple(dataset.taxonomy.names(segments(dataset, "train")[0].action).values()) == first


@pytest.mark.parametrize(
    "verbs", ['"verb","verb_class"\n"put","1"\n"take","0"', "verb_class\n1.0\n0E+00"]
)
def test_egotopos_frequent_verbs_survive_a_spreadsheet(tmp_path, verbs):
    (tmp_path / "EPIC_many_shot_verbs.csv").write_text(verbs)
    for split in ("train", "val"):
        (tmp_path / f"{split}_S1.csv").write_text("P01_01;60;1.2E+02;2;8")
    dataset = read("egotopo", tmp_path)
    assert (dataset.subsets.frequent_verbs, segments(dataset, "val")[0].span) == ((1, 0), (1, 2))


def test_a_row_of_totals_is_no_egotopo_video(tmp_path):
    rows = "P01_01,0,60,2,8\nP01_01,60,120,1,3\n"
    (tmp_path / "EPIC_many_shot_verbs.csv").write_text("verb_class\n1")
    (tmp_path / "train_S1.csv").write_text(rows + "P01_02,60,180,3,10")
    (tmp_path / "val_S1.csv").write_text(rows + "Summe,60,180,3,11")
    with pytest.raises(EgocastError, match=r"^\S+val_S1.csv, row 3 holds the totals"):
        read("egotopo", tmp_path)


def test_ego4d_is_ordered_by_action_idx_and_its_test_split_has_no_labels(tmp_path):
    dataset = read("ego4d", write_ego4d(tmp_path), evaluate_on="test")
    (test,) = dataset.splits["test"]
    assert [segment.id for segment in test.segments] == [
        f"test-clip_{number}" for number in range(30)
    ]
    assert test.actions == ()
    assert test.within_parent().name == "test-video"
    assert (test.spans[1], test.within_parent().spans[1]) == ((0.1, 0.3), (2.1, 2.3))


def test_ego4d_labels_of_another_version_are_named(tmp_path):
    (write_ego4d(tmp_path) / "fho_lta_taxonomy.json").write_text('{"verbs": ["a"], "nouns": ["b"]}')
    with pytest.raises(EgocastError, match=r"clips\[\d+\]: verb_label is 1 .* one version"):
        read("ego4d", tmp_path)


def test_a_class_outside_the_class_file_is_named(tmp_path):
    table = write_epic100(tmp_path) / "EPIC_100_train.csv"
    rows = read_csv(table)
    rows[0]["verb_class"] = 97
    write_csv(table, [list(rows[0]), *(row.values() for row in rows)])
    with pytest.raises(
        EgocastError, match="row 2: verb_class is '97'; use a whole number below 97"
    ):
        read("epic100", tmp_path)
