"""Telling a decimal mark from one that groups thousands."""

import re
from dataclasses import dataclass, field
from functools import cached_property

THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# A video named 1.1 says nothing of how times are written.
TEXT_COLUMNS = ("video", "verb", "noun", "id", "caption")
DECIMAL = re.compile(r"[\d:]+([.,])\d+")


@dataclass
class Notation:
    """How a table writes its numbers."""

    delimiter: str
    rows: list[dict[str, str]] = field(default_factory=list)

    def is_ambiguous(self, number: str) -> bool:
        """Whether the mark in a number such as `1,234` may as well group thousands."""
        return bool(THOUSANDS.fullmatch(number)) and self._decimal_marks != {number[-4]}

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the numbers that leave no doubt, or else those that the delimiter suggests."""
        cells = (row[name] for row in self.rows for name in row if name not in TEXT_COLUMNS)
        numbers = [number for cell in cells if (number := DECIMAL.fullmatch(cell))]
        sure = {number[1] for number in numbers if not THOUSANDS.fullmatch(number[0])}
        used = {number[1] for number in numbers}
        return sure or ({","} if used == {","} and self.delimiter in ";\t|" else {"."})
