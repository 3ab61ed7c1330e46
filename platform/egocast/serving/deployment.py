"""Putting versions on the Ray that this process is connected to, and taking them off."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import ray
from ray import serve
from ray.serve.context import _get_global_client

from egocast.core.actions import Action
from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.runtime.cluster import cluster_address
from egocast.runtime.resources import capacity, free_resources, real_cpus, require_room
from egocast.serving.gateway import Gateway
from egocast.serving.settings import USUAL_HOST, USUAL_PORT, ServingSettings
from egocast.serving.versions import Part, Version
from egocast.storage.artifacts import Artifact
from egocast.storage.files import remove

if TYPE_CHECKING:
    from egocast.pipeline.pipeline import PipelineSpec

GATEWAY, PREFIX = "egocast", "egocast-"
LOGGING = {"enable_access_log": False, "log_level": "WARNING"}
USUAL_GPU_SHARE, MOST_THREADS = 0.166, 8
EVERY_REPLICA: dict[str, Any] = {
    "max_constructor_retry_count": 1,
    "health_check_period_s": 2,
    "health_check_timeout_s": 120,
    "graceful_shutdown_wait_loop_s": 0.2,
    "logging_config": LOGGING,
}


@dataclass(frozen=True)
class Status:
    pipeline: str
    url: str
    replicas: dict[str, int]
    """How many of each part are running."""
    earlier: list[int]
    """The versions that rollbacks return to, in turn."""


def listen(host: str | None, port: int | None) -> str:
    """Start Serve, and return the host that it listens on. One that is running keeps its own."""
    logging.getLogger("ray.serve").setLevel(logging.CRITICAL)
    options = {"host": host or USUAL_HOST, "port": port or USUAL_PORT}
    serve.start("HeadOnly", options, logging_config=LOGGING)
    if not listens_at(host, port):
        raise EgocastError(
            "This cluster's Ray Serve already listens on {} port {}; ".format(*address())
            + "leave out --host and --port, or shut it down."
        )
    return address()[0]


def listens_at(host: str | None, port: int | None) -> bool:
    return all(own in (None, real) for own, real in zip((host, port), address(), strict=True))


def address() -> tuple[str, int]:
    options = _client().http_config
    return options.host, options.port


def url(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = ray.get_runtime_context().gcs_address.rpartition(":")[0].strip("[]")
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serving() -> Version | None:
    logging.getLogger("ray.serve").setLevel(logging.CRITICAL)
    gateway = serve.status().applications.get(GATEWAY)
    return Version.recall() if gateway and gateway.status != "DELETING" else None


def status(version: Version) -> Status:
    apps: Any = serve.status().applications
    replicas: dict[str, int] = {
        part: sum(own.replica_states.get("RUNNING", 0) for own in apps[app].deployments.values())
        for part, app in version.apps.items()
    }
    return Status(str(version), url(*address()), replicas, list(reversed(version.earlier)))


@contextmanager
def loaded(
    name: str,
    number: int,
    earlier: tuple[int, ...],
    trained: Artifact,
    settings: ServingSettings,
    token_digest: str | None,
) -> Iterator[Version]:
    """Yield a version once its replicas have answered. If the block fails, they are removed."""
    from egocast.pipeline.pipeline import Pipeline

    try:
        spec, tag = Pipeline(trained.folder).spec, uuid4().hex[:8]
    except (OSError, ValueError, KeyError) as error:
        raise EgocastError(
            f"{name}:{number} did not load: its pipeline.json is damaged."
        ) from error
    parts = _parts(spec, trained, settings)
    apps = {part: f"{PREFIX}{part}-{number}-{tag}" for part in parts}
    try:
        try:
            serve.run_many(
                [serve.RunTarget(parts[part], app, route_prefix=None) for part, app in apps.items()]
            )
        except RuntimeError as error:
            raise EgocastError(f"{name}:{number} did not load: {_cause(error)}") from error
        yield Version(
            name=name,
            number=number,
            apps=apps,
            has_captioner=bool(spec.captioner),
            example=spec.taxonomy.names(Action(0, 0))
            | ({"caption": "..."} if spec.captioner else {}),
            earlier=earlier,
            settings=settings,
            token_digest=token_digest,
        )
    except BaseException:
        if (live := serving()) is None or live.apps != apps:
            _delete(list(apps.values()))
        raise


def open_gateway(version: Version, uploads: Location) -> None:
    version.remember()
    # Its own limits must be reached first, since they answer 429 where Serve would queue.
    gateway = serve.deployment(
        Gateway, max_ongoing_requests=2**20, ray_actor_options={"num_cpus": 0}, **EVERY_REPLICA
    )
    try:
        serve.run(gateway.bind(uploads), name=GATEWAY)
    except (RuntimeError, serve.exceptions.RayServeException) as error:
        _delete([GATEWAY])
        raise EgocastError(f"The server did not start: {_cause(error)}") from error


def switch(version: Version) -> None:
    in_use = serve.get_app_handle(GATEWAY).switch.remote(version).result()
    _delete(
        [app for app in serve.status().applications if app.startswith(PREFIX) and app not in in_use]
    )


def take_down(uploads: Location) -> None:
    """Other applications on the cluster are left as they are."""
    serve.delete(GATEWAY)
    apps = serve.status().applications
    _delete([app for app in apps if app.startswith(PREFIX)])
    if cluster_address() and all(app.startswith(PREFIX) for app in apps):
        serve.shutdown()  # So that the next deployment can listen elsewhere.
    remove(uploads)


def _parts(spec: "PipelineSpec", trained: Artifact, settings: ServingSettings) -> dict[Part, Any]:
    from egocast.anticipation.specs import has_large_models
    from egocast.serving import replicas

    share = settings.gpus_per_replica
    gpus = USUAL_GPU_SHARE * (capacity()["GPU"] > 0) if share is None else share
    # Each part's class, whether it has a pretrained model, and how many requests it takes at once.
    kinds: dict[Part, tuple[type, bool, int]] = {
        "forecasting": (
            replicas.Forecasting,
            has_large_models(spec.forecaster),
            2 * replicas.FORECASTS_PER_BATCH,
        )
    }
    if spec.encoders:
        kinds |= {
            "perception": (replicas.Perception, True, 2),
            "recognition": (replicas.Recognition, False, 2),
        }
        if spec.detection_threshold and not spec.captioner:
            kinds["streaming"] = (replicas.Streaming, True, 2 * settings.max_streams)
    large = sum(is_large for _, is_large, _ in kinds.values())
    require_room(
        "This version",
        cpus=large + (len(kinds) - large) / 2,
        gpus=large * gpus,
        most=free_resources(),
    )

    parts, cores = {}, real_cpus()
    for part, (kind, is_large, at_once) in kinds.items():
        threads = min(cores, MOST_THREADS) if is_large else 1
        most = int(capacity()["GPU"] if is_large and gpus else cores // threads)
        scaling = {
            "max_replicas": 1 if part == "streaming" else settings.max_replicas or max(1, most),
            "target_ongoing_requests": 2,
            "look_back_period_s": 12,
            "upscale_delay_s": 5,
            "downscale_delay_s": 300,
        }
        parts[part] = serve.deployment(
            kind,
            autoscaling_config=scaling,
            max_ongoing_requests=at_once,
            ray_actor_options={"num_cpus": 1 if is_large else 0.5, "num_gpus": gpus * is_large},
            **EVERY_REPLICA,
        ).bind(trained, threads)
    return parts


def _client() -> Any:
    return _get_global_client()


def _delete(apps: list[str]) -> None:
    if apps:
        _client().delete_apps(apps, blocking=False)


def _cause(error: Exception) -> str:
    """Return the last exception of the traceback that Serve passes on."""
    found = re.findall(r"^[\w.]+(?:Error|Exception): (.+)", str(error), re.MULTILINE)
    return str(found[-1] if found else str(error).strip().partition("\n")[0])
