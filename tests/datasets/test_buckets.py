"""The readers, on a file system that has no local paths."""

import pytest
from upath import UPath

from egocast.core.errors import EgocastError
from tests.datasets.test_benchmarks import read
from tests.makers import write_csv, write_ego4d, write_epic100

TEXTS = {
    "egtea": {
        "verb_idx.txt": "Open 1",
        "noun_idx.txt": "cup 1",
        "train_split1.txt": "P1-Tea-500-1500-F000006-F000048 1 1 1",
        "test_split1.txt": "P2-Tea-250-3000-F000002-F000080 1 1 1",
    },
    "egotopo": {
        "EPIC_many_shot_verbs.csv": "verb_class,verb\n2,open",
        "train_S1.csv": "P01/P01_01\t6\t60\t2\t3",
        "train_S1_nframes.csv": "P01/P01_01\t600",
        "val_S1.csv": "P01/P01_02\t6\t60\t2\t3",
    },
    "epic55": {
        "EPIC_verb_classes.csv": "verb_id,class_key\n0,take",
        "EPIC_noun_classes.csv": "noun_id,class_key\n0,cup",
        "EPIC_train_action_labels.csv": "uid,video_id,start_timestamp,stop_timestamp,stop_frame,"
        "verb_class,noun_class\n0,P01_01,0,1,60,0,0",
    },
}


def write_annotations(kind, folder):
    for name, text in TEXTS.get(kind, {}).items():
        (folder / name).write_text(text)
    match kind:
        case "table":
            rows = [("video", "start", "stop", "verb", "noun"), ("a", 0, 1, "take", "cup")]
            write_csv(folder / "segments.csv", rows)
        case "epic100":
            write_epic100(folder, length=1)
        case "ego4d":
            write_ego4d(folder)


@pytest.mark.parametrize("kind", ["table", "epic100", "ego4d", *TEXTS])
def test_annotations_read_the_same_from_a_bucket(tmp_path, kind):
    write_annotations(kind, tmp_path)
    bucket = UPath(f"memory://{tmp_path.name}/data")
    for file in filter(lambda path: path.is_file(), tmp_path.iterdir()):
        (bucket / file.name).write_bytes(file.read_bytes())
    dataset = read(kind, bucket)
    assert dataset == read(kind, tmp_path)
    assert dataset.splits["train"][0].segments[0].origin.startswith(str(bucket))


@pytest.mark.parametrize(
    ("kind", "message"), [("table", "holds no segments.csv"), ("ego4d", "json: there is no such")]
)
def test_a_file_that_a_bucket_lacks_is_named(kind, message):
    with pytest.raises(EgocastError, match=f"memory://nothing.*{message}"):
        read(kind, UPath("memory://nothing/here"))
