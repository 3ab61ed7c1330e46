"""How long work says where it is, whichever process it runs in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Update:
    advance: float = 0
    """Units of work done since the last update."""
    total: float | None = None
    """Units of work in all, when the sender knows."""
    step: int = 0
    curves: Mapping[str, float] = field(default_factory=dict)
    """Values to plot against `step`."""
    note: str = ""
    """Something that the user should know of the result."""
    event: str = ""
    """Something that has just befallen the work, and leaves no mark on its result."""


Report = Callable[[Update], None]


def ignore(update: Update) -> None:
    """The Report for work that nobody watches."""


@dataclass(frozen=True)
class StageResult:
    name: str
    seconds: float
    reused: bool
