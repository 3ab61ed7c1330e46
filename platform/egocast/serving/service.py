"""What the HTTP routes do: keep count of the work in hand, and pass it to the models."""

import asyncio
import logging
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile

from egocast.core.errors import EgocastError, LimitError
from egocast.core.locations import Location
from egocast.media.footage import Footage
from egocast.pipeline.footage import read_footage
from egocast.serving.metrics import Metrics
from egocast.serving.settings import ServingSettings
from egocast.serving.uploads import Upload
from egocast.serving.versions import Models, Version

Kind = Literal["videos", "forecasts", "streams"]
MOST_TABLE_BYTES, PIECE_BYTES_IN_MEMORY = 2**24, 2**22
RESULTS_KEPT, RESULT_SECONDS, IDLE_STREAM_SECONDS = 256, 3600, 300


@dataclass
class VideoJob:
    name: str
    upload: Upload
    task: "asyncio.Task[dict[str, Any]]"
    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass
class _OpenStream:
    models: Models
    held: ExitStack
    bytes_left: float
    timer: asyncio.TimerHandle | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Service:
    def __init__(self, version: Version, uploads: Location) -> None:
        self.id, self.uploads, self.metrics = uuid4().hex, uploads, Metrics()
        self.models, self.retiring = Models(version), list[Models]()
        self.metrics.pipeline.info({"name": version.name, "version": str(version.number)})
        self.in_hand: Counter[Kind] = Counter()
        self.jobs: dict[str, VideoJob] = {}
        self.streams: dict[str, _OpenStream] = {}

    @property
    def settings(self) -> ServingSettings:
        return self.models.version.settings

    def switch(self, version: Version) -> None:
        """New requests go to this version, and those in hand finish on their own."""
        with self.models as old:
            self.models, old.is_retired = Models(version), True
        self.retiring = [each for each in (*self.retiring, old) if each.users]
        self.metrics.pipeline.info({"name": version.name, "version": str(version.number)})

    async def forecast(self, actions: list[dict[str, str]]) -> object:
        with self._room("forecasts") as models:
            return await models.ask("forecasting", "after_labels", actions)

    async def start_video(self, request: Request) -> VideoJob:
        """Take and check an upload. Its files and its place are given up however its task ends."""
        with ExitStack() as held:
            models = held.enter_context(self._room("videos"))
            models.require("perception")
            upload = Upload.within(self.uploads)
            held.callback(_discard, upload)
            async with request.form(max_files=2, max_fields=2) as form:
                video, table = form.get("video"), form.get("segments") or None
                if not isinstance(video, UploadFile) or isinstance(table, str):
                    raise EgocastError(
                        "Send video, and segments if any, as files: curl -F video=@FILE."
                    )
                table = table if table and (table.size or table.filename) else None
                footage = await asyncio.to_thread(self._read, upload, video, table)

            async def predict() -> dict[str, Any]:
                with upload.explaining():
                    return await models.predict(footage, upload, detect=table is None)

            task, release = asyncio.create_task(predict()), held.pop_all().close
            task.add_done_callback(lambda _: release())
            return VideoJob(video.filename or "video", upload, task)

    def keep(self, job: VideoJob) -> None:
        """Keep a job's result for a while after it ends."""

        def ended(task: "asyncio.Task[Any]") -> None:
            if not task.cancelled() and not isinstance(task.exception(), EgocastError | None):
                logging.getLogger("ray.serve").error("A job failed.", exc_info=task.exception())
            asyncio.get_running_loop().call_later(RESULT_SECONDS, self.jobs.pop, job.id, None)
            for key in [key for key, each in self.jobs.items() if each.task.done()][:-RESULTS_KEPT]:
                del self.jobs[key]

        self.jobs[job.id] = job
        job.task.add_done_callback(ended)

    async def open_stream(self) -> str:
        with ExitStack() as held:
            models, key = held.enter_context(self._room("streams")), uuid4().hex
            models.require("streaming")
            self.streams[key] = _OpenStream(
                models, held.pop_all(), self.settings.max_gigabytes * 1e9
            )
        try:
            await models.ask("streaming", "open", key, self.id)
        except BaseException:
            self._drop(key)
            raise
        self._wait_for_more(key)
        return key

    async def feed_stream(self, key: str, body: AsyncIterator[bytes], *, is_whole: bool) -> object:
        """A piece that fails ends its stream, since what follows would make no sense."""
        if (stream := self._stream(key)).turn.locked():
            raise HTTPException(409, "The stream is still taking a piece; send one at a time.")
        async with stream.turn:
            if timer := self._stream(key).timer:
                timer.cancel()
            upload = Upload.within(self.uploads)
            try:
                with tempfile.SpooledTemporaryFile(PIECE_BYTES_IN_MEMORY) as file:
                    async for chunk in body:
                        stream.bytes_left -= file.write(chunk)
                        if stream.bytes_left < 0:
                            raise LimitError(
                                f"A stream may have {self.settings.max_gigabytes:g} GB at most."
                            )
                    file.seek(0)
                    piece = await asyncio.to_thread(upload.save, "piece", None, file)
                with upload.explaining():
                    seconds = 3600 * self.settings.max_hours
                    answer = await stream.models.ask(
                        "streaming", "feed", key, piece, is_whole, seconds
                    )
            except BaseException:
                self._drop(key)
                raise
            finally:
                _discard(upload)
            self._wait_for_more(key)
            return answer

    async def close_stream(self, key: str) -> object:
        async with self._stream(key).turn:
            stream = self._stream(key)
            try:
                return await stream.models.ask("streaming", "close", key)
            finally:
                self._drop(key)

    @contextmanager
    def _room(self, kind: Kind) -> Iterator[Models]:
        if self.in_hand[kind] >= (most := getattr(self.settings, f"max_{kind}")):
            advice = f"The server has {most} {kind} in hand, which is its limit; try again soon."
            raise HTTPException(429, advice, {"Retry-After": "5"})
        self.in_hand[kind] += 1
        try:
            with self.models as models, self.metrics.open.labels(kind).track_inprogress():
                yield models
        finally:
            self.in_hand[kind] -= 1

    def _read(self, upload: Upload, video: UploadFile, table: UploadFile | None) -> Footage:
        if table and (table.size or 0) > MOST_TABLE_BYTES:
            raise LimitError(f"A table of segments may have {MOST_TABLE_BYTES:,} bytes at most.")
        path = upload.save("video", video.filename, video.file)
        with upload.explaining():
            rows = upload.save("table", table.filename, table.file) if table else None
            footage = read_footage(path, rows, known_as=Path(video.filename or "video"))
        if (hours := footage.info.duration_seconds / 3600) > self.settings.max_hours:
            raise LimitError(
                f"The video lasts {hours:.3g} hours; the limit is {self.settings.max_hours:g}."
            )
        return footage

    def _stream(self, key: str) -> _OpenStream:
        if key not in self.streams:
            raise HTTPException(
                404, f"There is no such stream; one ends after {IDLE_STREAM_SECONDS} idle seconds."
            )
        return self.streams[key]

    def _wait_for_more(self, key: str) -> None:
        self.streams[key].timer = asyncio.get_running_loop().call_later(
            IDLE_STREAM_SECONDS, self._drop, key
        )

    def _drop(self, key: str) -> None:
        if stream := self.streams.pop(key, None):
            with stream.held:
                stream.models.handles["streaming"].drop.remote(key)


def _discard(upload: Upload) -> None:
    """No request waits for S3 to do it."""
    asyncio.get_running_loop().run_in_executor(None, upload.remove)
