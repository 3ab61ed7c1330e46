"""EGO-TOPO's splits of EPIC-KITCHENS-55 and EGTEA Gaze+."""

import re
from dataclasses import replace

from egocast.core.actions import Action, Segment, Taxonomy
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
CLASS_COUNTS = {"epic": (125, 352), "egtea": (19, 53)}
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
    if (
        classes / ("EPIC_verb_classes.csv" if is_epic else "verb_idx.txt")
    ).exists() or classes != folder:
        taxonomy = epic55_taxonomy(classes, problems) if is_epic else egtea.egtea_taxonomy(classes)
    else:
        taxonomy = Taxonomy(
            *(
                tuple(map(str, range(count)))
                for count in CLASS_COUNTS["epic" if is_epic else "egtea"]
            )
        )

    splits = {}
    for split in SPLITS:
        segments = []
        for origin, video, (start, stop, verb, noun) in _rows(
            folder / f"{split}_S1.csv", 4, problems
        ):
            if stop <= start or verb >= len(taxonomy.verbs) or noun >= len(taxonomy.nouns):
                problems.add(
                    f"{origin}: frames {start} to {stop} with verb {verb} and noun {noun} are no "
                    f"action; there are {len(taxonomy.verbs)} verbs and {len(taxonomy.nouns)} "
                    "nouns, counted from 0."
                )
            else:
                segments.append(
                    (video, Segment(start / rate, stop / rate, Action(verb, noun), origin=origin))
                )
        counts = folder / f"{split}_S1_nframes.csv"
        seconds = (
            {video: frames / rate for _, video, (frames,) in _rows(counts, 1, problems)}
            if counts.exists()
            else {}
        )
        splits[split] = tuple(
            replace(each, frame_rate=rate, duration_seconds=seconds.get(each.name))
            for each in group_recordings(segments)
        )
    column = "verb_class" if is_epic else "verb"
    frequent = (read_number(row, column) for row in read_rows(lists[0], [column], problems))
    return Dataset(taxonomy, splits, Subsets(frequent_verbs=tuple(frequent)))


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
