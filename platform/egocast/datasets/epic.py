"""EPIC-KITCHENS-100 and EPIC-KITCHENS-55, from their annotation repositories."""

from collections import Counter
from dataclasses import replace

from egocast.core.actions import Action, Recording, Segment, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.datasets.dataset import Dataset, Split, Subsets, group_recordings, hold_out
from egocast.datasets.numbers import read_number
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.times import read_span

EPIC100_TABLES: dict[Split, str] = {
    "train": "EPIC_100_train.csv",
    "val": "EPIC_100_validation.csv",
    "test": "EPIC_100_test_timestamps.csv",
}
LABEL_COLUMNS = ("verb_class", "noun_class")


def read_epic100(folder: Location, splits: set[Split], problems: Problems) -> Dataset:
    taxonomy = Taxonomy(
        verbs=_classes(folder / "EPIC_100_verb_classes.csv", "id", "key", problems),
        nouns=_classes(folder / "EPIC_100_noun_classes.csv", "id", "key", problems),
    )

    recordings = {
        split: _recordings(
            folder / table, "narration_id", None if split == "test" else taxonomy, problems
        )
        for split, table in EPIC100_TABLES.items()
        if split in splits
    }

    def listed(name: str, column: str) -> list[Row]:
        path = folder / f"EPIC_100_{name}.csv"
        return read_rows(path, [column], problems) if path.exists() else []

    unseen = {
        row.cells["participant_id"]
        for row in listed("unseen_participant_ids_validation", "participant_id")
    }
    subsets = Subsets(
        tail_verbs=tuple(read_number(row, "verb") for row in listed("tail_verbs", "verb")),
        tail_nouns=tuple(read_number(row, "noun") for row in listed("tail_nouns", "noun")),
        unseen_videos=tuple(
            each.name for each in recordings.get("val", ()) if each.name.partition("_")[0] in unseen
        ),
    )
    return Dataset(taxonomy, recordings, subsets)


def read_epic55(folder: Location, splits: set[Split], test_set: int, problems: Problems) -> Dataset:
    """The benchmark has no validation split, so every tenth training video serves as one."""
    taxonomy = epic55_taxonomy(folder, problems)
    train, val = hold_out(
        _recordings(folder / "EPIC_train_action_labels.csv", "uid", taxonomy, problems)
    )
    recordings: dict[Split, tuple[Recording, ...]] = {"train": train, "val": val}
    if "test" in splits:
        recordings["test"] = _recordings(
            folder / f"EPIC_test_s{test_set}_timestamps.csv", "uid", None, problems
        )
    return Dataset(taxonomy, recordings)


def epic55_taxonomy(folder: Location, problems: Problems) -> Taxonomy:
    return Taxonomy(
        verbs=_classes(folder / "EPIC_verb_classes.csv", "verb_id", "class_key", problems),
        nouns=_classes(folder / "EPIC_noun_classes.csv", "noun_id", "class_key", problems),
    )


def _classes(
    path: Location, id_column: str, name_column: str, problems: Problems
) -> tuple[str, ...]:
    rows = read_rows(path, [id_column, name_column], problems)
    names = sorted((read_number(row, id_column), row.cells[name_column]) for row in rows)
    if [number for number, _ in names] != list(range(len(names))):
        raise EgocastError(f"{path}: {id_column} should count from 0, with each number once.")
    return tuple(name for _, name in names)


def _recordings(
    path: Location, id_column: str, taxonomy: Taxonomy | None, problems: Problems
) -> tuple[Recording, ...]:
    """Read a table of segments, which has labels if a taxonomy is given."""
    columns = [id_column, "video_id", "start_timestamp", "stop_timestamp", "stop_frame"]
    segments, ids = [], set()
    frames: Counter[str] = Counter()
    actions: dict[tuple[str, str], Action] = {}  # Few, and read again and again.
    for row in read_rows(path, [*columns, *(LABEL_COLUMNS if taxonomy else ())], problems):
        video, segment_id = row.cells["video_id"], row.cells[id_column]
        try:
            if segment_id in ids:
                raise EgocastError(
                    f"{row.origin}: {id_column} {segment_id} is there twice; keep one."
                )
            ids.add(segment_id)
            action = None
            if taxonomy:
                labels = row.cells["verb_class"], row.cells["noun_class"]
                action = actions.get(labels) or actions.setdefault(labels, _action(row, taxonomy))
            if span := read_span(row, "start_timestamp", "stop_timestamp", problems):
                frames[video] += read_number(row, "stop_frame")
                segments.append((video, Segment(*span, action, segment_id, origin=row.origin)))
        except EgocastError as error:
            problems.add(str(error))
    # The frame columns count at the rate of the published frames, which is not always the video's.
    return tuple(
        replace(each, frame_rate=round(frames[each.name] / sum(stop for _, stop in each.spans)))
        for each in group_recordings(segments)
    )


def _action(row: Row, taxonomy: Taxonomy) -> Action:
    return Action(
        read_number(row, "verb_class", below=len(taxonomy.verbs)),
        read_number(row, "noun_class", below=len(taxonomy.nouns)),
    )
