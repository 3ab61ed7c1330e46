"""Finding each action of a video that is still arriving, soon after it has ended."""

import math

from egocast.detection.detector import SAME_ACTION, Detection, Detector, overlaps
from egocast.perception.features import Features, Track

# An action has ended once this many rows have followed it.
ROWS_TO_BE_SURE = 4


class LiveDetector:
    """Looks again at the recent rows whenever more arrive, and never takes back what it said."""

    def __init__(self, detector: Detector) -> None:
        self.detector, self.rows, self.first_row = detector, 0, 0
        self.recent: Features = {}
        self.found: list[Detection] = []

    def add(self, rows: Features) -> list[Detection]:
        """Return the actions that have ended, in that order."""
        self.rows += len(next(iter(rows.values())).present)
        reach = self.detector.spec.reach
        # Dropping rows in whole coarse steps keeps each point of the pyramid in its place.
        first_row = max(0, self.rows - 2 * reach) // (reach // 2) * (reach // 2)
        for name, track in rows.items():
            kept = [self.recent[name][first_row - self.first_row :]] if name in self.recent else []
            self.recent[name] = Track.join([*kept, track])
        self.first_row, grid = first_row, self.detector.spec.grid
        return self._ended(float(grid.seconds(self.rows - 1 - ROWS_TO_BE_SURE)), math.inf)

    def finish(self, end_seconds: float) -> list[Detection]:
        return self._ended(end_seconds, end_seconds)

    def _ended(self, by_seconds: float, end_seconds: float) -> list[Detection]:
        grid, new = self.detector.spec.grid, []
        oldest = grid.seconds(self.first_row)
        self.found = [each for each in self.found if each.span[1] >= oldest]
        detections = self.detector(self.recent, end_seconds, self.first_row)
        for each in sorted(detections, key=lambda each: each.span[1]):
            start, stop = each.span
            # A long action takes longer to be sure of.
            patience = stop - start + 2 * ROWS_TO_BE_SURE * grid.stride_seconds
            is_known = (overlaps(each.span, [own.span for own in self.found]) > SAME_ACTION).any()
            if by_seconds - patience <= stop <= by_seconds and not is_known:
                new.append(each)
                self.found.append(each)
        return new
