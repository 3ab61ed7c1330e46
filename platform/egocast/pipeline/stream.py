"""A pipeline on video that is still arriving."""

import math
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from egocast.core.errors import EgocastError, LimitError, VideoError
from egocast.detection.detector import Detection
from egocast.detection.live import LiveDetector
from egocast.media.pipe import Pipe
from egocast.perception.features import Features, Track
from egocast.perception.live import LiveFeatures
from egocast.pipeline.pipeline import Pipeline
from egocast.pipeline.prediction import LiveAction

BYTES_AT_ONCE = 2**22


class Stream:
    """Feed it a video piece by piece, and it returns each action about a second after it ends.

    It sees nothing but what it was fed, and how that was cut into pieces changes no answer.
    """

    def __init__(self, pipeline: Pipeline, scratch: Path | None = None) -> None:
        if pipeline.spec.captioner:
            raise EgocastError(
                "This pipeline's forecasts need captions, which a stream cannot give; "
                "train one with llm.prompt=actions."
            )
        self._pipeline, self._detector = pipeline, LiveDetector(pipeline.finder.detector)
        self._features = LiveFeatures(pipeline.extractor, self._watch)
        self._detections: list[Detection] = []
        self._segments: Features = {}
        self._ready: list[LiveAction] = []
        self._pipe: Pipe | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="egocast-", dir=scratch)
        self._unread, self._is_closed = Path(self._scratch.name, "stream"), False
        self._started_seconds, self.most_seconds = 0.0, math.inf

    @property
    def seconds(self) -> float:
        """How much video has been decoded."""
        return self._features.seconds

    def feed(self, piece: bytes | str | Path) -> list[LiveAction]:
        """Take the next bytes of a video file, or the path of a whole one that follows on."""
        if self._is_closed:
            raise EgocastError("The stream is closed; open another.")
        if isinstance(piece, str | Path):
            self._end_bytes()
            self._features.decode(Path(piece))
        elif piece:
            if self._pipe is None:
                self._pipe, self._started_seconds = Pipe(self._features.decode), self.seconds
            self._write(self._pipe, bytes(piece))
        return self._take()

    def feed_bytes_of(self, path: Path) -> list[LiveAction]:
        """Feed the bytes that a file holds, without reading them all at once."""
        with path.open("rb") as file:
            pieces = iter(partial(file.read, BYTES_AT_ONCE), b"")
            return [ended for piece in pieces for ended in self.feed(piece)]

    def close(self) -> list[LiveAction]:
        """End the video, and return its last actions."""
        if not self._is_closed:
            with self:
                self._end_bytes()
                self._features.finish()
                self._recognize(self._detector.finish(round(self.seconds, 3)))
        return self._take()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.abandon()

    def abandon(self) -> None:
        self._is_closed = True
        if self._pipe:
            with suppress(EgocastError):
                self._pipe.write(b"")
        self._scratch.cleanup()

    def _write(self, pipe: Pipe, piece: bytes) -> None:
        """Bytes are kept until they give a frame: an MP4 may need its end to be read at all."""
        if self.seconds == self._started_seconds:
            with self._unread.open("ab") as file:
                file.write(piece)
        try:
            pipe.write(piece)
        except VideoError:
            if self.seconds > self._started_seconds or not _is_mp4(self._unread):
                raise
        if self.seconds > self._started_seconds:
            self._unread.unlink(missing_ok=True)

    def _end_bytes(self) -> None:
        if pipe := self._pipe:
            self._pipe = None
            self._write(pipe, b"")
            if self._unread.exists():
                self._features.decode(self._unread, name="the stream")
                self._unread.unlink()

    def _watch(self, rows: Features) -> None:
        if self.seconds > self.most_seconds:
            raise LimitError(f"A stream may last {self.most_seconds / 3600:g} hours at most.")
        if self._is_closed:
            raise EgocastError("The stream is closed.")
        self._recognize(self._detector.add(rows))

    def _recognize(self, detections: list[Detection]) -> None:
        pipeline, detector = self._pipeline, self._detector
        finder, observed = pipeline.finder, pipeline.forecaster.observed
        kept = slice(-observed - finder.recognizer.reach, None)
        for detection in detections:
            self._detections = [*self._detections, detection][kept]
            for name, track in finder.cut(detector.recent, [detection], detector.first_row).items():
                earlier = self._segments.get(name, track[:0])
                self._segments[name] = Track.join([earlier, track])[kept]
            found = finder.recognize_last(self._detections, self._segments, observed)
            (action,) = pipeline.name([detection], found.recognitions[-1:])
            futures = pipeline.forecast(pipeline.past(found))
            self._ready.append(LiveAction(action, futures))

    def _take(self) -> list[LiveAction]:
        ready, self._ready = self._ready, []
        return ready


def _is_mp4(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(8)[4:] in (b"ftyp", b"mdat", b"wide", b"free")
