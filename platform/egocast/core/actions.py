"""Actions, their names, and the stretches of video in which they happen."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from egocast.core.errors import EgocastError, did_you_mean, some

AUTOCORRECTED = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2013\u2014", "''\"\"---")


class Action(NamedTuple):
    verb_id: int
    noun_id: int


Future = tuple[Action, ...]
Labels = Sequence[Sequence[Action]]
"""The actions of each recording."""
Span = tuple[float, float]
"""A start and a stop in seconds."""


@dataclass(frozen=True)
class Taxonomy:
    """Class names. A class's id is its position."""

    verbs: tuple[str, ...]
    nouns: tuple[str, ...]

    def names(self, action: Action) -> dict[str, str]:
        return {"verb": self.verbs[action.verb_id], "noun": self.nouns[action.noun_id]}

    def find(self, verb: str, noun: str) -> Action:
        """Return the action of these names, in any case."""
        return Action(_find(verb, self.verbs, "verb"), _find(noun, self.nouns, "noun"))


def _find(name: str, names: Sequence[str], part: str) -> int:
    if name in names:
        return names.index(name)
    if (key := label_key(name)) in (keys := list(map(label_key, names))):
        return keys.index(key)
    hint = did_you_mean(name, names) or f" It knows {some(names, 10)}."
    raise EgocastError(f"{name!r} is not a {part} of this pipeline.{hint}")


def label_key(name: str) -> str:
    """Names that differ only in case, width, spacing or what autocorrection adds are one class."""
    plain = unicodedata.normalize("NFKC", name).casefold().translate(AUTOCORRECTED)
    return " ".join(plain.split()).removesuffix(".")


@dataclass(frozen=True)
class Segment:
    start_seconds: float
    stop_seconds: float
    action: Action | None = None
    id: str = ""
    """What a benchmark calls it."""
    clip_start_seconds: float | None = None
    """If it is also published as a clip named by its id, where in the video that clip starts."""
    origin: str = field(default="", compare=False)
    """The file and row that it came from, for error messages."""

    @property
    def span(self) -> Span:
        return self.start_seconds, self.stop_seconds

    def shifted(self, seconds: float) -> "Segment":
        start, stop = (round(max(0, time + seconds), 6) for time in self.span)
        return replace(self, start_seconds=start, stop_seconds=stop)


@dataclass(frozen=True)
class Recording:
    """One video's segments within one split, in order."""

    name: str
    segments: tuple[Segment, ...]
    frame_rate: float | None = None
    """The rate at which a folder of its frames is numbered, if its dataset has such folders."""
    duration_seconds: float | None = None
    """The video's length, if the annotations state it."""
    parent: tuple[str, float] | None = None
    """The longer video that this one was cut from, and the second at which it starts there."""

    def within_parent(self) -> "Recording":
        """Return the same segments, named and timed as in the longer video."""
        name, offset = self.parent or (self.name, 0)
        return Recording(name, tuple(segment.shifted(offset) for segment in self.segments))

    @property
    def spans(self) -> list[Span]:
        return [segment.span for segment in self.segments]

    @property
    def actions(self) -> tuple[Action, ...]:
        """Each segment's label, or nothing if the recording has no labels."""
        return tuple(segment.action for segment in self.segments if segment.action is not None)
