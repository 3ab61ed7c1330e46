"""Detection and recognition together, on the same dense features."""

from collections.abc import Sequence
from dataclasses import dataclass

from egocast.detection.detector import Detection, Detector
from egocast.perception.features import Features
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.recognizer import Recognizer


@dataclass(frozen=True)
class Found:
    detections: Sequence[Detection]
    features: Features
    recognitions: Recognitions


@dataclass(frozen=True)
class Finder:
    detector: Detector
    recognizer: Recognizer
    clips: int

    def __call__(self, dense: Features, end_seconds: float) -> Found | None:
        """Return a video's actions, or None if it has none."""
        detections = self.detector(dense, end_seconds)
        return self._recognize(dense, detections, len(detections))

    def latest(self, dense: Features, end_seconds: float, count: int) -> Found | None:
        """Return the last `count` actions as if the video ended then, going back no further."""
        stop, rows = self.detector.spec.grid.count(end_seconds), self.detector.spec.reach
        seen = {name: track[:stop] for name, track in dense.items()}
        while True:
            first = max(0, stop - rows)
            recent = {name: track[first:] for name, track in seen.items()}
            detections = self.detector(recent, end_seconds, first)
            if len(detections) > count + self.recognizer.reach or not first:
                return self._recognize(seen, detections, count)
            rows *= 2

    def cut(self, dense: Features, detections: Sequence[Detection], first_row: int = 0) -> Features:
        spans = [each.span for each in detections]
        return self.detector.spec.grid.cut(dense, spans, self.clips, first_row)

    def recognize_last(
        self, detections: Sequence[Detection], features: Features, count: int
    ) -> Found:
        """Recognise the last `count` of some detections, each of which has its features."""
        (recognitions,) = self.recognizer.recognize_pasts(features, [range(len(detections))], count)
        last = {name: track[-count:] for name, track in features.items()}
        return Found(detections[-count:], last, recognitions)

    def _recognize(
        self, dense: Features, detections: Sequence[Detection], count: int
    ) -> Found | None:
        needed = detections[-count - self.recognizer.reach :]
        return self.recognize_last(needed, self.cut(dense, needed), count) if needed else None
