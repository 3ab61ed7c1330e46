"""Times as people write them."""

import re

TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?)(?: ?s)?", re.I)


def parse_seconds(text: str) -> float | None:
    """Read `62.5`, `62,5`, `1:02.5` or `00:01:02.50`. Return None for anything else."""
    match = TIME.fullmatch(text.replace(",", "."))
    if not match:
        return None
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    if (match[2] and seconds >= 60) or (match[1] and minutes >= 60):
        return None
    # Rounding makes 1:02.3 the very same number as 62.3.
    return round(3600 * hours + 60 * minutes + seconds, 6)
