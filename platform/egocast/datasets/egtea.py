"""EGTEA Gaze+, from its action annotations."""

import re
from dataclasses import replace

from egocast.core.actions import Action, Recording, Segment, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.datasets.dataset import Dataset, group_recordings
from egocast.datasets.text_files import read_lines

FRAME_RATE = 24
# A clip's name, which holds its video, milliseconds and first frame; then action, verb and nouns.
CLIP = re.compile(r"((\S+)-(\d+)-(\d+)-F(\d+)-F\d+)\s+(\d+)\s+(\d+)\s+(\d+)(?:\s+\d+)*")
CLASS = re.compile(r"(.+?)\s+(\d+)")


def read_egtea(folder: Location, fold: int, problems: Problems) -> Dataset:
    """The fold's test clips are the `val` split. An action with several nouns takes the first."""
    taxonomy = egtea_taxonomy(folder)
    actions: dict[int, Action] = {}

    def recordings(path: Location) -> tuple[Recording, ...]:
        segments = []
        for origin, line in read_lines(path):
            if not (match := CLIP.fullmatch(line)):
                problems.add(f"{origin}: {line!r} is not a clip's name and its class numbers.")
                continue
            clip, video = match.group(1, 2)
            start, stop, first_frame, number, verb, noun = map(int, match.groups()[2:])
            action = actions.setdefault(number, Action(verb - 1, noun - 1))
            if not (0 < verb <= len(taxonomy.verbs) and 0 < noun <= len(taxonomy.nouns)):
                problems.add(
                    f"{origin}: verb {verb} or noun {noun} is not in its class list, "
                    "which counts from 1."
                )
            elif action != (verb - 1, noun - 1):
                problems.add(
                    f"{origin}: action {number} has another verb or noun in an earlier row."
                )
            elif stop <= start:
                problems.add(f"{origin}: the clip stops at {stop} ms, but starts at {start} ms.")
            else:
                segment = Segment(
                    start / 1000, stop / 1000, action, clip, first_frame / FRAME_RATE, origin
                )
                segments.append((video, segment))
        return tuple(replace(each, frame_rate=FRAME_RATE) for each in group_recordings(segments))

    train, val = (recordings(folder / f"{split}_split{fold}.txt") for split in ("train", "test"))
    numbered = tuple(action for _, action in sorted(actions.items()))
    return Dataset(taxonomy, {"train": train, "val": val}, numbered_actions=numbered)


def egtea_taxonomy(folder: Location) -> Taxonomy:
    return Taxonomy(_classes(folder / "verb_idx.txt"), _classes(folder / "noun_idx.txt"))


def _classes(path: Location) -> tuple[str, ...]:
    names: list[str] = []
    for origin, line in read_lines(path):
        match = CLASS.fullmatch(line)
        if not match or int(match[2]) != len(names) + 1:
            raise EgocastError(
                f"{origin}: {line!r} should be a name and the number {len(names) + 1}."
            )
        names.append(match[1])
    return tuple(names)
