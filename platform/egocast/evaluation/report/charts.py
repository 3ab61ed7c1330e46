"""Where a chart's marks go, as shares of its width and height. The page draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

MOST_TICKS = 5


class Point(NamedTuple):
    x: float
    y: float
    spread: float = 0
    name: str = ""
    is_best: bool = False


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    """The first and the last are its ends."""
    is_log: bool = False

    @classmethod
    def around(cls, title: str, values: Sequence[float], *, is_log: bool = False) -> "Axis":
        """Return an axis that holds the values between round numbers."""
        low, high = min(values), max(values)
        if is_log:
            powers = _round_numbers(math.log10(low), math.log10(high), are_whole=True)
            return cls(title, {10**power: f"{10**power:g}" for power in powers}, is_log)
        ticks = _round_numbers(low, high, are_whole=all(type(each) is int for each in values))
        return cls(title, {tick: f"{tick:,.10g}" for tick in ticks})

    def share(self, value: float) -> float:
        ends = (min(self.ticks), max(self.ticks), value)
        low, high, own = map(math.log, ends) if self.is_log else ends
        return (own - low) / (high - low)


@dataclass(frozen=True)
class Chart:
    """Points on two axes."""

    x: Axis
    y: Axis
    points: Sequence[Point]
    is_line: bool

    @classmethod
    def of(
        cls, points: Sequence[Point], x: str, y: str, *, is_line: bool, is_log: bool = False
    ) -> "Chart":
        across = Axis.around(x, [point.x for point in points], is_log=is_log)
        return cls(across, _height(y, points), sorted(points), is_line)


@dataclass(frozen=True)
class Rows:
    """Points on one axis, in a row for each name. A point's `x` is the number of its row."""

    title: str
    names: Sequence[str]
    y: Axis
    points: Sequence[Point]

    @classmethod
    def of(cls, points: Sequence[Point], title: str, names: Sequence[str], y: str) -> "Rows":
        return cls(title, names, _height(y, points), points)


def _height(title: str, points: Sequence[Point]) -> Axis:
    return Axis.around(title, [each.y + side * each.spread for each in points for side in (-1, 1)])


def _round_numbers(low: float, high: float, *, are_whole: bool) -> list[float]:
    if math.isclose(low, high):
        margin = 1 if are_whole else abs(low) / 100 or 1
        low, high = low - margin, high + margin
    least = max((high - low) / MOST_TICKS, are_whole)
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
    return [step * number for number in range(first, last + 1)]
