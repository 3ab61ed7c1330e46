"""The `table` dataset: a table of segments beside the videos."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from egocast.core.actions import Action, Segment, Taxonomy, label_key
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.datasets.dataset import Dataset, Split, group_recordings
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.times import read_span
from egocast.datasets.videos import video_name

FILE_NAMES = ("segments.csv", "segments.tsv", "segments.xlsx")
SEGMENT_COLUMNS = ("start", "stop", "verb", "noun")
COLUMNS = ("video", *SEGMENT_COLUMNS, "split")
SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def read_table(folder: Location, problems: Problems) -> Dataset:
    """Read the folder's segment table. Rows with mistakes are left out and added to `problems`."""
    if not (paths := find_tables(folder)):
        raise EgocastError(
            f"dataset.path is {folder}, which holds no segments.csv or segments.xlsx; name the "
            f"folder that has one, with the columns {','.join(COLUMNS)}, or run `egocast init`."
        )
    # A table that was filled in and saved in another format leaves the unfilled one behind.
    tables = [(path, rows) for path in paths if (rows := _segment_rows(path, problems))]
    if not tables:
        raise EgocastError(
            f"{paths[0]} lists no segments; add a row for each action, with its video, start, "
            "stop, verb and noun."
        )
    datasets = {path: _dataset(rows, problems) for path, rows in tables}
    (first, dataset), *others = datasets.items()
    for path, other in others:
        if other != dataset:
            problems.add(f"{first} and {path.name} list different segments; keep one of them.")
    return dataset


def find_tables(folder: Location) -> list[Location]:
    try:
        files = folder.iterdir() if folder.is_dir() else ()
        return sorted((each for each in files if each.name.lower() in FILE_NAMES), key=str)
    except OSError as error:
        raise EgocastError(f"Cannot read {folder}: {error.strerror or error}.") from error


def _segment_rows(path: Location, problems: Problems) -> list[Row]:
    """A row that only names a video is still to be filled in, and is passed over."""
    rows = read_rows(path, ("video", *SEGMENT_COLUMNS), problems, optional=["split", "id"])
    return [row for row in rows if any(row.cells[name] for name in SEGMENT_COLUMNS)]


def _dataset(rows: list[Row], problems: Problems) -> Dataset:
    verbs, verb_ids = _classes(row.cells["verb"] for row in rows)
    nouns, noun_ids = _classes(row.cells["noun"] for row in rows)
    videos = _video_names(row.cells["video"] for row in rows)
    is_divided = any(row.cells.get("split", "").lower() in SPLITS for row in rows)
    own_splits = [_split(row, problems, is_divided=is_divided) for row in rows]
    labelled = {"train"} | {
        split
        for row, split in zip(rows, own_splits, strict=True)
        if row.cells["verb"] or row.cells["noun"]
    }
    splits: dict[Split, list[tuple[str, Segment]]] = {}
    for row, split in zip(rows, own_splits, strict=True):
        cells, span = row.cells, read_span(row, "start", "stop", problems)
        needed = ("video", "verb", "noun") if split in labelled else ("video",)
        empty = [name for name in needed if not cells[name]]
        for name in empty:
            problems.add(f"{row.origin}: {name} is empty; fill it in or remove the row.")
        if span and split and not empty:
            verb, noun = cells["verb"], cells["noun"]
            action = Action(verb_ids[verb], noun_ids[noun]) if split in labelled else None
            segment = Segment(*span, action, id=cells.get("id", ""), origin=row.origin)
            splits.setdefault(split, []).append((videos[cells["video"]], segment))
    recordings = {
        split: group_recordings(splits[split])
        for split in sorted(splits, key=get_args(Split).index)
    }
    return Dataset(Taxonomy(verbs, nouns), recordings, is_divided=is_divided)


def _split(row: Row, problems: Problems, *, is_divided: bool) -> Split | None:
    text = row.cells.get("split") or ("" if is_divided else "train")
    if not text:
        problems.add(f"{row.origin}: split is empty, but other rows have one; fill in all or none.")
    elif text.lower() not in SPLITS:
        problems.add(f"{row.origin}: split is {text!r}; use train, val or test.")
    return SPLITS.get(text.lower())


def _video_names(cells: Iterable[str]) -> dict[str, str]:
    """Return one name for all the ways in which a video is written."""
    counts = Counter(cells)
    bare = {cell: video_name(cell) for cell in counts if cell}
    names, ids = _classes(bare[cell] for cell in counts.elements() if cell)
    return {cell: names[ids[name]] for cell, name in bare.items()}


def _classes(labels: Iterable[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the sorted class names, and the class of each spelling.

    Names with the same `label_key` are one class, named by its commonest spelling.
    """
    counts = Counter(label for label in labels if label)
    by_use = sorted(counts, key=lambda label: (counts[label], label))
    keys = {label: label_key(label) for label in counts}
    names = tuple(sorted({keys[label]: label for label in by_use}.values()))
    ids = {keys[name]: index for index, name in enumerate(names)}
    return names, {label: ids[key] for label, key in keys.items()}
