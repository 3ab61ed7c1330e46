"""The kinds of row that a benchmark gives, as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        time = f"{self.seconds:.1f} s" if self.seconds >= 10 else f"{self.seconds:.2g} s"
        return f"{time}, {self.peak_bytes / 1e6:,.0f} MB"


@dataclass(frozen=True)
class Race:
    HEADINGS: ClassVar = (
        "Work", "Rival", "egocast", "The rival", "Speed-up", "Required", "Aim", "Outputs",
    )  # fmt: skip

    work: str
    rival: str
    ours: Cost
    theirs: Cost
    required: float | None
    aim: float | None
    agreed: bool
    agreement: str

    @property
    def passed(self) -> bool:
        return self.agreed

    def cells(self) -> list[str]:
        ratio = self.theirs.seconds / self.ours.seconds
        return [
            self.work,
            self.rival,
            str(self.ours),
            str(self.theirs),
            f"**{ratio:.2f}×**" + (", short" if ratio < (self.required or 0) else ""),
            *(f"{goal:.3g}×" if goal else "" for goal in (self.required, self.aim)),
            self.agreement if self.agreed else f"**They differ:** {self.agreement}",
        ]


@dataclass(frozen=True)
class Budget:
    HEADINGS: ClassVar = ("Work", "egocast", "Allowed")
    passed: ClassVar = True

    work: str
    cost: Cost
    seconds: float | None = None

    def cells(self) -> list[str]:
        if self.seconds is None:
            return [self.work, str(self.cost), ""]
        over = ", over" if self.cost.seconds > self.seconds else ""
        return [self.work, f"{self.cost}{over}", f"{self.seconds:g} s"]


@dataclass(frozen=True)
class Growth:
    HEADINGS: ClassVar = ("Work", "Small input", "Ten times the size", "Time grows")
    passed: ClassVar = True

    work: str
    small: Cost
    large: Cost | None = None
    """None for work that has no input."""

    def cells(self) -> list[str]:
        if self.large is None:
            return [self.work, str(self.small), "", ""]
        ratio = self.large.seconds / self.small.seconds
        return [self.work, str(self.small), str(self.large), f"{ratio:.1f}×"]


Row = Race | Budget | Growth


def line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def tables(rows: Sequence[Row]) -> str:
    """Return a table for each kind of row."""
    return "\n\n".join(
        "\n".join(
            [
                line(kind.HEADINGS),
                "|---" * len(kind.HEADINGS) + "|",
                *(line(row.cells()) for row in rows if type(row) is kind),
            ]
        )
        for kind in dict.fromkeys(map(type, rows))
    )
