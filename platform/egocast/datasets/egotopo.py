"""EGO-TOPO's splits of EPIC-KITCHENS-55 and EGTEA Gaze+."""

import re
from dataclasses import replace

from egocast.core.actions import Action, Recording, Segment, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.datasets import egtea
from egocast.datasets.dataset import Dataset, Split, Subsets, group_recordings
from egocast.datasets.epic import epic55_taxonomy
from egocast.datasets.numbers import read_number, whole_number
from egocast.datasets.sheets import read_rows
from egocast.datasets.text_files import read_lines

SPLITS: tuple[Split, ...] = ("train", "val")
EPIC_FRAME_RATE = 60
EPIC_CLASS_COUNTS, EGTEA_CLASS_COUNTS = (125, 352), (19, 53)
SEPARATOR = re.compile(r"[\s,;]+")


def read_egotopo(folder: Location, classes: Location, problems: Problems) -> Dataset:
    """Classes are named by their numbers unless `classes` holds the dataset's own class files."""
    lists = [folder / each.name for each in folder.glob("*_many_shot_verbs.csv")]
    if len(lists) != 1:
        raise EgocastError(
            f"{folder} should hold one EPIC_many_shot_verbs.csv or gtea_many_shot_verbs.csv, "
            "beside its train_S1.csv."
        )
    is_epic = lists[0].name.startswith("EPIC")
    rate = EPIC_FRAME_RATE if is_epic else egtea.FRAME_RATE
    taxonomy = _taxonomy(folder, classes, problems, is_epic=is_epic)
    splits = {split: _recordings(folder, split, rate, taxonomy, problems) for split in SPLITS}
    column = "verb_class" if is_epic else "verb"
    frequent = (read_number(row, column) for row in read_rows(lists[0], [column], problems))
    return Dataset(taxonomy, splits, Subsets(frequent_verbs=tuple(frequent)))


def _taxonomy(
    folder: Location, classes: Location, problems: Problems, *, is_epic: bool
) -> Taxonomy:
    verb_list = classes / ("EPIC_verb_classes.csv" if is_epic else "verb_idx.txt")
    if classes != folder or verb_list.exists():
        return epic55_taxonomy(classes, problems) if is_epic else egtea.egtea_taxonomy(classes)
    counts = EPIC_CLASS_COUNTS if is_epic else EGTEA_CLASS_COUNTS
    return Taxonomy(*(tuple(map(str, range(count))) for count in counts))


def _recordings(
    folder: Location, split: Split, rate: int, taxonomy: Taxonomy, problems: Problems
) -> tuple[Recording, ...]:
    rows, segments = _rows(folder / f"{split}_S1.csv", 4, problems), []
    if _ends_in_totals(rows):
        problems.add(f"{rows.pop()[0]} holds the totals of the rows above it; remove it.")
    for origin, video, (start, stop, verb, noun) in rows:
        if stop <= start or verb >= len(taxonomy.verbs) or noun >= len(taxonomy.nouns):
            problems.add(
                f"{origin}: frames {start} to {stop} with verb {verb} and noun {noun} are no "
                f"action; there are {len(taxonomy.verbs)} verbs and {len(taxonomy.nouns)} "
                "nouns, counted from 0."
            )
        else:
            segment = Segment(start / rate, stop / rate, Action(verb, noun), origin=origin)
            segments.append((video, segment))
    counts = folder / f"{split}_S1_nframes.csv"
    lengths = _rows(counts, 1, problems) if counts.exists() else []
    seconds = {video: frames / rate for _, video, (frames,) in lengths}
    return tuple(
        replace(each, frame_rate=rate, duration_seconds=seconds.get(each.name))
        for each in group_recordings(segments)
    )


def _ends_in_totals(rows: list[tuple[str, str, list[int]]]) -> bool:
    """In a short file, a spreadsheet's sums are small enough to pass for an action."""
    if len(rows) < 3:
        return False
    _, videos, numbers = zip(*rows, strict=True)
    sums = [sum(column) for column in zip(*numbers[:-1], strict=True)]
    return videos[-1] not in videos[:-1] and numbers[-1] == sums


def _rows(path: Location, numbers: int, problems: Problems) -> list[tuple[str, str, list[int]]]:
    """Return each row's origin, its video without any folder, and its numbers."""
    rows = []
    for origin, line in read_lines(path):
        video, *cells = (cell.strip('"') for cell in SEPARATOR.split(line))
        found = [number for number in map(whole_number, cells) if number is not None]
        if len(found) == len(cells) == numbers:
            rows.append((origin, video.rpartition("/")[2], found))
        else:
            problems.add(f"{origin}: {line!r} is not a video and {numbers} whole numbers.")
    return rows
