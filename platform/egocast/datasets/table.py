"""The `table` dataset: a segments.csv beside a folder of videos."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from egocast.core.actions import Action, Segment, Taxonomy, label_key
from egocast.core.errors import EgocastError, Problems, some
from egocast.datasets.dataset import Dataset, Split, group_recordings
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.times import read_span
from egocast.datasets.videos import video_name

COLUMNS = ("video", "start", "stop", "verb", "noun", "split")
SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}


def read_table(folder: Path, problems: Problems) -> Dataset:
    """Read `folder/segments.csv`. Rows with mistakes are left out and added to `problems`."""
    path = folder / "segments.csv"
    if not path.is_file():
        raise EgocastError(
            f"dataset.path is {folder}, which holds no segments.csv; "
            f"name the folder that has one, with the columns {','.join(COLUMNS)}."
        )
    rows = list(read_rows(path, COLUMNS, problems, optional=["id"]))
    verbs, verb_ids = _classes(row.cells["verb"] for row in rows)
    nouns, noun_ids = _classes(row.cells["noun"] for row in rows)
    videos, video_ids = _classes(video_name(row.cells["video"]) for row in rows)
    labelled = {
        SPLITS.get(row.cells["split"].lower())
        for row in rows
        if row.cells["verb"] or row.cells["noun"]
    }
    splits: dict[Split, list[tuple[str, Segment]]] = {}
    for row in rows:
        cells, span = row.cells, read_span(row, "start", "stop", problems)
        split = SPLITS.get(cells["split"].lower())
        if split is None:
            problems.add(f"{row.origin}: split is {cells['split']!r}; use train, val or test.")
        needs_label = split == "train" or split in labelled
        needed = ("video", "verb", "noun") if needs_label else ("video",)
        empty = [name for name in needed if not cells[name]]
        for name in empty:
            problems.add(f"{row.origin}: {name} is empty; fill it in or remove the row.")
        if span and split and not empty:
            action = (
                Action(verb_ids[cells["verb"]], noun_ids[cells["noun"]]) if needs_label else None
            )
            segment = Segment(*span, action, id=cells.get("id", ""), origin=row.origin)
            splits.setdefault(split, []).append(
                (videos[video_ids[video_name(cells["video"])]], segment)
            )
    return Dataset(
        Taxonomy(verbs, nouns), {split: group_recordings(found) for split, found in splits.items()}
    )


def read_segments(
    path: Path, video: Path, problems: Problems, *, must_name_it: bool = False
) -> tuple[Segment, ...]:
    """Read one video's `start,stop` rows, in order. Rows that name other videos are left out."""
    rows = list(read_rows(path, ("start", "stop"), problems, optional=["video"]))
    rows = _rows_of(video, rows, path, must_name_it)
    spans = ((read_span(row, "start", "stop", problems), row.origin) for row in rows)
    segments = [Segment(*span, origin=origin) for span, origin in spans if span]
    return tuple(sorted(segments, key=lambda segment: segment.span))


def _rows_of(video: Path, rows: list[Row], table: Path, must_name_it: bool) -> list[Row]:
    names = [video_name(row.cells.get("video", "")).casefold() for row in rows]
    listed, own = sorted(set(names) - {""}), video_name(video.absolute().as_posix()).casefold()
    fitting = [name for name in listed if f"/{own}".endswith(f"/{name}")]
    namesakes = [name for name in listed if Path(name).name == Path(own).name]
    if len(listed) <= 1 and not must_name_it:
        if listed and not namesakes:
            logging.getLogger("egocast").warning(
                f"{table} names {listed[0]}, but is used for {video.name}."
            )
        return rows
    if "" in names:
        raise EgocastError(
            f"{rows[names.index('')].origin}: video is empty, but there are several; fill it in."
        )
    if not fitting and len(namesakes) != 1:
        raise EgocastError(
            f"{table} lists {some(listed)}, but not {video.stem!r} beyond doubt; "
            "give a table with only this video's rows."
        )
    return [row for row, name in zip(rows, names, strict=True) if name in (fitting or namesakes)]


def _classes(labels: Iterable[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the sorted class names, and the class of each spelling.

    Names that differ only in case or width are one class, named by its commonest spelling.
    """
    counts = Counter(label for label in labels if label)
    by_use = sorted(counts, key=lambda label: (counts[label], label))
    keys = {label: label_key(label) for label in counts}
    names = tuple(sorted({keys[label]: label for label in by_use}.values()))
    ids = {keys[name]: index for index, name in enumerate(names)}
    return names, {label: ids[key] for label, key in keys.items()}
