"""A video's true actions above those that were recognised and detected."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from egocast.core.actions import Action, Span
from egocast.detection.detector import overlaps
from egocast.evaluation.detection import OVERLAPS
from egocast.evaluation.report.charts import Axis

MOST_SEGMENTS = 60
GOLDEN_ANGLE = 137.5


class Block(NamedTuple):
    span: Span
    action: Action
    is_wrong: bool = False


@dataclass(frozen=True)
class Timeline:
    video: str
    segments: int
    accuracy: float | None
    lanes: dict[str, list[Block]]
    """Up to the end of the video's first MOST_SEGMENTS segments."""
    time: Axis
    length: float
    """In typical segments, so that the page can give each room for its name."""
    hues: Mapping[Action, int]

    @classmethod
    def draw(
        cls,
        video: str,
        spans: Sequence[Span],
        truth: Sequence[Action],
        given: Sequence[Action],
        detected: Sequence[Block] | None,
    ) -> "Timeline":
        """`truth` is empty without labels, and `detected` is None without a detector."""
        wrong = [own != other for own, other in zip(truth or given, given, strict=True)]
        shown = spans[:MOST_SEGMENTS]
        typical = statistics.median(stop - start for start, stop in shown) or 1
        start = shown[0][0]
        stop = max(start + typical, *(stop for _, stop in shown))
        lanes = {"true": list(map(Block, shown, truth))} if truth else {}
        lanes["recognised"] = list(map(Block, shown, given, wrong))
        if detected is not None:
            within = (each for each in detected if each.span[0] < stop and each.span[1] > start)
            lanes["detected"] = [
                each._replace(is_wrong=bool(truth) and not _is_found(each, spans, truth))
                for each in sorted(within)[: 3 * MOST_SEGMENTS]
            ]
        actions = dict.fromkeys(block.action for lane in lanes.values() for block in lane)
        return cls(
            video,
            len(spans),
            1 - statistics.fmean(wrong) if truth else None,
            lanes,
            Axis("", {start: "", stop: ""}),
            (stop - start) / typical,
            {action: round(GOLDEN_ANGLE * number) % 360 for number, action in enumerate(actions)},
        )


def _is_found(detected: Block, spans: Sequence[Span], truth: Sequence[Action]) -> bool:
    shares = zip(overlaps(detected.span, spans), truth, strict=True)
    return any(share > OVERLAPS[-1] and action == detected.action for share, action in shares)
