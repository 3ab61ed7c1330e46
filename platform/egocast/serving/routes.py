"""The HTTP API."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from egocast.core.errors import EgocastError, LimitError, UnavailableError
from egocast.datasets.videos import video_name
from egocast.pipeline.exports import as_table
from egocast.pipeline.prediction import LiveAction, NamedAction, Prediction
from egocast.serving.guard import Guard
from egocast.serving.metrics import Measuring
from egocast.serving.service import Service, VideoJob

STATUSES: dict[type, int] = {LimitError: 413, UnavailableError: 503}
PAGE = Path(__file__).parent / "page"
PAGE_POLICY = "default-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
PREDICTION = TypeAdapter(Prediction)
FILE = {"type": "string", "format": "binary"}
# Uploads are read by hand, since a full queue must refuse them first. These describe them.
VIDEO_FORM = {
    "type": "object",
    "required": ["video"],
    "properties": {"video": FILE, "segments": FILE},
}
TAKES_VIDEO = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": VIDEO_FORM}}}
}
TAKES_BYTES = {
    "requestBody": {"required": True, "content": {"application/octet-stream": {"schema": FILE}}}
}


class PastAction(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_max_length=1000)

    verb: str
    noun: str
    caption: str | None = Field(None, description="For a pipeline whose prompts have captions.")


class ForecastRequest(BaseModel):
    actions: list[PastAction] = Field(min_length=1, description="What was done, oldest first.")


@dataclass
class Futures:
    futures: list[list[NamedAction]]


@dataclass
class JobStatus:
    id: str
    status: Literal["running", "finished", "failed"]
    progress: float
    result: Prediction | None = None
    error: str | None = None


@dataclass
class StreamAnswer:
    seconds: float
    actions: list[LiveAction]


def build_app(service: Service) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="egocast", version="1", redoc_url=None, swagger_ui_parameters={"validatorUrl": None}
    )
    _add_predictions(app, service)
    _add_jobs(app, service)
    _add_streams(app, service)

    @app.get("/health")
    async def health() -> dict[str, str | bool]:
        """Answers once the pipeline is ready, and names it."""
        return {
            "status": "ok",
            "pipeline": str(service.models.version),
            "needs_token": bool(service.models.version.token_digest),
        }

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counts and times, for Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(PAGE / "index.html", headers={"Content-Security-Policy": PAGE_POLICY})

    @app.exception_handler(EgocastError)
    async def mistake(_: Request, error: EgocastError) -> Response:
        return JSONResponse({"detail": str(error)}, STATUSES.get(type(error), 422))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}."}, 422)

    @app.exception_handler(OSError)
    async def no_room(_: Request, error: OSError) -> Response:
        return JSONResponse(
            {"detail": f"The server cannot keep the upload: {error.strerror}."}, 507
        )

    schema = app.openapi()
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{}, {"token": []}]
    app.mount("/page", StaticFiles(directory=PAGE))
    app.add_middleware(
        Guard,
        lambda: service.models.version.token_digest,
        lambda: int(service.settings.max_gigabytes * 1e9),
    )
    app.add_middleware(Measuring, service.metrics)
    return app


def _add_predictions(app: FastAPI, service: Service) -> None:
    @app.post("/v1/predict", response_model=Prediction, openapi_extra=TAKES_VIDEO)
    async def predict(request: Request) -> Response:
        """Find a video's actions, or recognise the given segments, and forecast what follows."""
        job = await service.start_video(request)
        return JSONResponse(await job.task)

    @app.post("/v1/forecast", response_model=Futures)
    async def forecast(past: ForecastRequest) -> Response:
        """Forecast what follows some actions."""
        actions = [each.model_dump(exclude_none=True) for each in past.actions]
        return JSONResponse({"futures": await service.forecast(actions)})


def _add_jobs(app: FastAPI, service: Service) -> None:
    def find(key: str) -> VideoJob:
        if key not in service.jobs:
            raise HTTPException(404, "There is no such job; a result is kept for an hour at most.")
        return service.jobs[key]

    @app.post("/v1/jobs", status_code=202, openapi_extra=TAKES_VIDEO)
    async def start_job(request: Request, response: Response) -> JobStatus:
        """Like `/v1/predict`, in the background."""
        service.keep(job := await service.start_video(request))
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return _status(job)

    @app.get("/v1/jobs/{key}")
    async def job_status(key: str) -> JobStatus:
        """Its progress from 0 to 1, and then its result or its error."""
        return _status(find(key))

    @app.get("/v1/jobs/{key}/segments.csv", response_class=Response)
    async def job_table(key: str) -> Response:
        """A finished job's actions, as a table that can be corrected and trained on."""
        status = _status(job := find(key))
        if status.result is None:
            raise HTTPException(409, f"The job has no result: it is {status.status}.")
        return Response(as_table({video_name(job.name): status.result}), media_type="text/csv")

    @app.delete("/v1/jobs/{key}", status_code=204)
    async def withdraw_job(key: str) -> None:
        """Stop a job, and forget it."""
        find(key).task.cancel()
        del service.jobs[key]


def _add_streams(app: FastAPI, service: Service) -> None:
    @app.post("/v1/streams", status_code=201)
    async def open_stream() -> dict[str, str]:
        """Open a live stream, and return its `id`."""
        return {"id": await service.open_stream()}

    @app.post("/v1/streams/{key}", response_model=StreamAnswer, openapi_extra=TAKES_BYTES)
    async def feed_stream(key: str, request: Request, whole: bool = False) -> Response:
        """Send its next bytes, or a `whole` video file, and get the actions that have ended."""
        return JSONResponse(await service.feed_stream(key, request.stream(), is_whole=whole))

    @app.delete("/v1/streams/{key}", response_model=StreamAnswer)
    async def close_stream(key: str) -> Response:
        """End it, and get its last actions."""
        return JSONResponse(await service.close_stream(key))


def _status(job: VideoJob) -> JobStatus:
    if not job.task.done():
        return JobStatus(job.id, "running", job.upload.progress)
    if error := job.task.exception():
        cause = str(error) if isinstance(error, EgocastError) else "The server failed; see its log."
        return JobStatus(job.id, "failed", 1, error=cause)
    return JobStatus(job.id, "finished", 1, PREDICTION.validate_python(job.task.result()))
