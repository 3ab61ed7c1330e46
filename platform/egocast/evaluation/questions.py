"""What a benchmark asks of a forecaster: which segments it sees, and which come next."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from egocast.core.actions import Recording, Segment
from egocast.core.windows import ForecastSettings

SHARES_OBSERVED = (0.25, 0.5, 0.75)
FEWEST_SEGMENTS = 3
# What is left of an observed segment that starts with the future: the frame just before it.
LAST_GLIMPSE_SECONDS = 0.02


class Question(NamedTuple):
    seen: Sequence[int]
    future: Sequence[int]
    share: float | None = None
    """R, where a video is cut by its length."""

    def horizon_seconds(self, recording: Recording) -> float:
        """Return when the first future action starts."""
        return min(recording.segments[index].start_seconds for index in self.future)


def window_questions(recording: Recording, protocol: ForecastSettings) -> list[Question]:
    """Ego4D's protocol: every run of P and then Z segments, cut by index."""
    indices = range(len(recording.segments))
    return [
        Question(indices[: cut + 1], indices[protocol.future(cut)])
        for cut in protocol.cuts(len(indices))
    ]


def future_verb_questions(
    recording: Recording, shares: Sequence[float] = SHARES_OBSERVED
) -> list[Question]:
    """EGO-TOPO's protocol: the video is cut at 25%, 50% and 75% of its length."""
    spans, rate, questions = recording.spans, recording.frame_rate, []
    duration = recording.duration_seconds or max(stop for _, stop in spans)
    for share in shares:
        cut = int(share * round(duration * rate)) / rate if rate else share * duration
        seen = [index for index, (_, stop) in enumerate(spans) if stop <= cut]
        future = [index for index, (start, _) in enumerate(spans) if start > cut]
        if min(len(seen), len(future)) >= FEWEST_SEGMENTS:
            questions.append(Question(seen, future, share))
    return questions


def overlaps_future(recording: Recording, question: Question, observed: int) -> bool:
    horizon = question.horizon_seconds(recording)
    return any(
        recording.segments[index].stop_seconds > horizon for index in question.seen[-observed:]
    )


def cut_at_future(
    recording: Recording, questions: Sequence[Question], reach: int
) -> tuple[list[list[int]], tuple[Segment, ...]]:
    """Return each question's last `reach` segments with nothing after its future's start.

    A segment that runs on is replaced by a shortened one. Those are returned too, and are
    numbered on from the recording's own.
    """
    shortened: dict[Segment, int] = {}
    views = []
    for question in questions:
        horizon, view = question.horizon_seconds(recording), list(question.seen[-reach:])
        for place, segment in enumerate(recording.segments[index] for index in view.copy()):
            if segment.stop_seconds > horizon:
                start = min(segment.start_seconds, max(0, horizon - LAST_GLIMPSE_SECONDS))
                short = replace(segment, start_seconds=start, stop_seconds=horizon, action=None)
                view[place] = shortened.setdefault(short, len(recording.segments) + len(shortened))
        views.append(view)
    return views, tuple(shortened)
