"""Actions, their names, and the stretches of video in which they happen."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Action(NamedTuple):
    verb_id: int
    noun_id: int


Future = tuple[Action, ...]


@dataclass(frozen=True)
class Taxonomy:
    """Class names. A class's id is its position."""

    verbs: tuple[str, ...]
    nouns: tuple[str, ...]

    def names(self, action: Action) -> dict[str, str]:
        return {"verb": self.verbs[action.verb_id], "noun": self.nouns[action.noun_id]}


@dataclass(frozen=True)
class Segment:
    start_seconds: float
    stop_seconds: float
    action: Action | None = None
    origin: str = field(default="", compare=False)
    """The file and row that it came from, for error messages."""

    @property
    def span(self) -> tuple[float, float]:
        return self.start_seconds, self.stop_seconds


@dataclass(frozen=True)
class Recording:
    """One video's segments within one split, in order."""

    name: str
    segments: tuple[Segment, ...]
    path: Path | None = None

    @property
    def video_path(self) -> Path:
        assert self.path is not None, f"the video of {self.name} has not been located"
        return self.path

    @property
    def spans(self) -> list[tuple[float, float]]:
        return [segment.span for segment in self.segments]

    @property
    def actions(self) -> tuple[Action, ...]:
        """Each segment's label, or nothing if the recording has no labels."""
        return tuple(segment.action for segment in self.segments if segment.action is not None)
