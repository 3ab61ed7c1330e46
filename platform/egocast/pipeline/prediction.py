"""What a pipeline answers, with labels as names."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class NamedAction:
    verb: str
    noun: str

    def __str__(self) -> str:
        return f"{self.verb} {self.noun}"


@dataclass(frozen=True)
class TimedAction:
    start: float
    """Seconds from the video's first frame."""
    stop: float
    verb: str
    noun: str
    score: float
    """The recogniser's probability of this verb and noun, times the detector's of the segment."""

    def __str__(self) -> str:
        return f"{self.verb} {self.noun}"


@dataclass(frozen=True)
class Prediction:
    actions: list[TimedAction]
    futures: list[list[NamedAction]]
    """K sequences of Z actions that may follow the last one."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class LiveAction:
    """An action of a stream that has just ended, and what may follow it."""

    action: TimedAction
    futures: list[list[NamedAction]]
