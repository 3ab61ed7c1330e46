"""The `table` dataset: a segments.csv beside a folder of videos."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from egocast.core.actions import Action, Segment, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Dataset, Split, group_recordings
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.times import parse_seconds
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
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def read_table(folder: Path, problems: Problems) -> Dataset:
    """Read `folder/segments.csv`. Rows with mistakes are left out and added to `problems`."""
    path = folder / "segments.csv"
    if not path.is_file():
        raise EgocastError(
            f"dataset.path is {folder}, which holds no segments.csv; name the folder that has one, "
            f"with the columns {','.join(COLUMNS)}."
        )
    rows = list(read_rows(path, COLUMNS, problems))
    verbs, verb_ids = _classes(row.cells["verb"] for row in rows)
    nouns, noun_ids = _classes(row.cells["noun"] for row in rows)
    splits: dict[Split, list[tuple[str, Segment]]] = {}
    for row in rows:
        segment = _segment(row, problems)
        video, verb, noun, split = (row.cells[name] for name in ("video", "verb", "noun", "split"))
        empty = [name for name in ("video", "verb", "noun") if not row.cells[name]]
        for name in empty:
            problems.add(f"{row.origin}: {name} is empty; fill it in or remove the row.")
        if split.lower() not in SPLITS:
            problems.add(f"{row.origin}: split is {split!r}; use train, val or test.")
        elif segment and not empty:
            segment = replace(segment, action=Action(verb_ids[verb], noun_ids[noun]))
            splits.setdefault(SPLITS[split.lower()], []).append((video_name(video), segment))
    return Dataset(
        Taxonomy(verbs, nouns), {split: group_recordings(found) for split, found in splits.items()}
    )


def read_segments(path: Path, video: Path, problems: Problems) -> tuple[Segment, ...]:
    """Read one video's `start,stop` rows, in order. Rows that name other videos are left out."""
    rows = list(read_rows(path, ("start", "stop"), problems))
    names = [Path(video_name(row.cells.get("video", ""))).name.casefold() for row in rows]
    if len(set(names) - {""}) > 1:
        if "" in names:
            raise EgocastError(
                f"{rows[names.index('')].origin}: video is empty, but the table lists several; "
                "fill it in."
            )
        if video.stem.casefold() not in names:
            raise EgocastError(
                f"{path} lists several videos, but not {video.stem!r}; "
                "give a table with only this video's rows."
            )
        rows = [row for row, name in zip(rows, names, strict=True) if name == video.stem.casefold()]
    segments = [segment for row in rows if (segment := _segment(row, problems))]
    return tuple(sorted(segments, key=lambda segment: segment.span))


def _segment(row: Row, problems: Problems) -> Segment | None:
    start, stop = _time(row, "start", problems), _time(row, "stop", problems)
    if start is None or stop is None:
        return None
    if stop <= start:
        problems.add(
            f"{row.origin}: stop is {row.cells['stop']}, but start is {row.cells['start']}; "
            "a segment must stop after it starts."
        )
        return None
    return Segment(start, stop, origin=row.origin)


def _time(row: Row, column: str, problems: Problems) -> float | None:
    text = row.cells[column]
    if row.delimiter == "," and THOUSANDS.fullmatch(text):
        problems.add(
            f"{row.origin}: {column} is {text!r}, which can be read two ways; "
            f"write {text.replace(',', '.')} or {text.replace(',', '')}."
        )
        return None
    seconds = parse_seconds(text)
    if seconds is None:
        problems.add(
            f"{row.origin}: {column} is {text!r}; use seconds from the video's start, "
            "such as 62.5, or 00:01:02.50."
        )
    return seconds


def _classes(labels: Iterable[str]) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the sorted class names, and the class of each spelling.

    Labels that differ only in case are one class, named by its commonest spelling.
    """
    counts = Counter(label for label in labels if label)
    by_use = sorted(counts, key=lambda label: (counts[label], label))
    names = tuple(sorted({label.casefold(): label for label in by_use}.values()))
    ids = {name.casefold(): index for index, name in enumerate(names)}
    return names, {label: ids[label.casefold()] for label in counts}
