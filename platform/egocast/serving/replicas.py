"""The parts of a pipeline, each in processes of its own so that they scale apart.

A replica loads its models and answers once before it reports that it is ready.
"""

import asyncio
import pickle
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from ray import serve

from egocast.anticipation.forecaster import Forecast, Past
from egocast.anticipation.specs import has_large_models
from egocast.core.actions import Action
from egocast.core.errors import EgocastError
from egocast.core.garbage import collect_rarely
from egocast.core.locations import Location
from egocast.media.footage import Footage
from egocast.perception.features import Track
from egocast.pipeline.pipeline import Pipeline
from egocast.pipeline.prediction import LiveAction, TimedAction
from egocast.pipeline.stream import Stream
from egocast.serving.ports import keep_ports_on_loopback
from egocast.serving.uploads import Upload
from egocast.storage.artifacts import Artifact
from egocast.storage.cache import borrowed
from egocast.storage.files import cache_folder

FORECASTS_PER_BATCH = 8
Named = list[list[dict[str, str]]]


class _Replica:
    """Features and pasts travel as bytes, so that the gateway passes them on without PyTorch."""

    def __init__(self, trained: Artifact, threads: int) -> None:
        collect_rarely()
        keep_ports_on_loopback()
        torch.set_num_threads(threads)
        self.pipeline = Pipeline(trained.folder)

    def _try_encoders(self) -> None:
        for modality in self.pipeline.spec.encoders:
            getattr(self.pipeline.extractor, modality)  # An encoder tries itself as it loads.

    def _try_forecaster(self) -> None:
        self.pipeline.forecast(Past((Action(0, 0),), ("",) if self.pipeline.spec.captioner else ()))


class Perception(_Replica):
    def __init__(self, trained: Artifact, threads: int) -> None:
        super().__init__(trained, threads)
        self._try_encoders()
        _ = self.pipeline.captioner

    async def perceive(self, footage: Footage, upload: Upload, detect: bool) -> bytes:
        features = await asyncio.to_thread(
            self.pipeline.perceive, footage, upload.reporter(), detect=detect
        )
        return pickle.dumps(features)

    async def caption(self, footage: Footage, actions: Sequence[TimedAction], past: bytes) -> bytes:
        return pickle.dumps(
            await asyncio.to_thread(self.pipeline.caption, footage, actions, pickle.loads(past))
        )


class Recognition(_Replica):
    def __init__(self, trained: Artifact, threads: int) -> None:
        super().__init__(trained, threads)
        recognizer = self.pipeline.recognizer
        blank = {
            name: Track(torch.zeros(2, 1, width), torch.ones(2, dtype=torch.bool))
            for name, width in recognizer.classifier.feature_widths.items()
        }
        recognizer.recognize(blank, num_segments=2)
        if self.pipeline.spec.detection_threshold:
            self.pipeline.finder(blank, end_seconds=1)

    async def observe(
        self, footage: Footage, features: bytes, detect: bool
    ) -> tuple[list[TimedAction], bytes | None]:
        actions, past = await asyncio.to_thread(
            self.pipeline.observe, footage, pickle.loads(features), detect=detect
        )
        return actions, pickle.dumps(past) if past else None


class Forecasting(_Replica):
    def __init__(self, trained: Artifact, threads: int) -> None:
        super().__init__(trained, threads)
        self._try_forecaster()
        if not has_large_models(self.pipeline.spec.forecaster):
            # It takes its pasts one by one, so each would only wait for the rest of its batch.
            self._together.set_max_batch_size(1)  # type: ignore[attr-defined]

    async def after_video(self, past: bytes) -> Named:
        return await self._forecast(pickle.loads(past))

    async def after_labels(self, actions: Sequence[dict[str, str]]) -> Named:
        return await self._forecast(self.pipeline.read_past(actions))

    async def _forecast(self, past: Past) -> Named:
        if isinstance(answer := await self._together(past), EgocastError):
            raise answer
        return [list(map(self.pipeline.spec.taxonomy.names, future)) for future in answer.actions]

    @serve.batch(max_batch_size=FORECASTS_PER_BATCH, batch_wait_timeout_s=0)
    async def _together(self, pasts: list[Past]) -> list[Forecast | EgocastError]:
        return await asyncio.to_thread(self._answer, pasts)

    def _answer(self, pasts: list[Past]) -> list[Forecast | EgocastError]:
        """One client's mistake must not fail the others of its batch."""
        try:
            return [*self.pipeline.forecaster(pasts)]
        except EgocastError as error:
            return [error] if len(pasts) == 1 else [self._answer([past])[0] for past in pasts]


class Streaming(_Replica):
    """A stream is one thread of state through every model, so all of them share one replica."""

    def __init__(self, trained: Artifact, threads: int) -> None:
        super().__init__(trained, threads)
        self._try_encoders()
        self._try_forecaster()
        Stream(self.pipeline).abandon()
        self.streams: dict[str, Stream] = {}
        self.gateway = ""

    async def open(self, key: str, gateway: str) -> None:
        """A gateway that has restarted knows nothing of the streams that are open."""
        lost = list(self.streams) if gateway != self.gateway else []
        self.gateway, self.streams[key] = gateway, Stream(self.pipeline, cache_folder("drafts"))
        for each in lost:
            await self.drop(each)

    async def feed(
        self, key: str, piece: Location, is_whole: bool, most_seconds: float
    ) -> dict[str, Any]:
        stream = self._find(key)
        stream.most_seconds = most_seconds
        feed = stream.feed if is_whole else stream.feed_bytes_of

        def take() -> list[LiveAction]:
            with borrowed(piece) as file:
                return feed(file)

        return _answer(stream, await asyncio.to_thread(take))

    async def close(self, key: str) -> dict[str, Any]:
        stream = self._find(key)
        del self.streams[key]
        return _answer(stream, await asyncio.to_thread(stream.close))

    async def drop(self, key: str) -> None:
        if stream := self.streams.pop(key, None):
            await asyncio.to_thread(stream.abandon)

    def _find(self, key: str) -> Stream:
        if key not in self.streams:
            raise EgocastError("The stream was lost when its process restarted; open another.")
        return self.streams[key]


def _answer(stream: Stream, ended: Sequence[LiveAction]) -> dict[str, Any]:
    return {"seconds": round(stream.seconds, 3), "actions": list(map(asdict, ended))}
