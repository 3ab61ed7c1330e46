"""Serving a registered pipeline over HTTP."""

import json
import os
import secrets
import shlex
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from pydantic import ValidationError

from egocast.api.progress import status_console
from egocast.core.errors import EgocastError, Problems, did_you_mean
from egocast.planning.job_files import Overrides, parse_overrides
from egocast.runtime import cluster
from egocast.runtime.registry import Choice, choose_version, registered_artifact
from egocast.runtime.tracking import Tracker
from egocast.runtime.ui import require_free_port
from egocast.serving.guard import digest, is_loopback
from egocast.serving.record import Record, deployment_folder, recorded, uploads_folder
from egocast.serving.settings import USUAL_HOST, USUAL_PORT, ServingSettings
from egocast.storage.artifacts import Store
from egocast.storage.files import remove

if TYPE_CHECKING:
    from egocast.serving.deployment import Status
    from egocast.serving.versions import Version


# An embedded Ray only counts its CPUs, and must have room for two versions at their largest.
COUNTED_CPUS_PER_CORE = 8


@dataclass(frozen=True)
class Deployment:
    pipeline: str
    url: str
    token: str | None
    """Given only if it was made for this deployment."""
    curl: str
    is_in_foreground: bool


def deploy(
    name: str,
    overrides: Overrides = (),
    *,
    metric: str | None = None,
    host: str | None = None,
    port: int | None = None,
    ready: Callable[[Deployment], None] = lambda _: None,
    quiet: bool = False,
) -> Deployment:
    """Serve the best version of `NAME`, or `NAME:VERSION`, or what a run or a sweep registered.

    If `NAME` is being served, this version takes over once it has answered. Otherwise it is served
    on the cluster that RAY_ADDRESS names, or else in the foreground until `stop` or Ctrl-C.
    `ready` is called as soon as it serves. Off loopback it needs EGOCAST_TOKEN, or makes a token.
    """
    store, changes = Store.from_environment(), _read_settings(overrides)
    choice = choose_version(Tracker.open(store), name, metric)
    status_console(quiet=quiet).print(f"Loading {choice.reference}{choice.reason}.")
    folder = deployment_folder(store, choice.name)
    with ExitStack() as stack:
        with FileLock(folder / "lock"):
            record = Record.find(folder)
            is_new_ray = record is None and not cluster.cluster_address()
            if is_new_ray:
                require_free_port(host or USUAL_HOST, USUAL_PORT if port is None else port)
            stack.enter_context(_connected(record))
            from egocast.serving import deployment

            token = None
            if live := deployment.serving():
                _require_same(live, choice, (host, port))
                earlier = live.earlier + (live.number,) * (live.number != choice.number)
                _take_over(
                    store,
                    choice,
                    earlier,
                    live.settings.model_copy(update=changes),
                    _given_digest() or live.token_digest,
                )
            else:
                if is_new_ray:
                    stack.callback(remove, uploads_folder(store, choice.name))
                token = _start(
                    store,
                    choice,
                    ServingSettings(**changes),
                    host,
                    port,
                )
            if is_new_ray:
                stack.enter_context(recorded(folder, *cluster.credentials()))
        deployed = _describe(token, is_in_foreground=is_new_ray)
        ready(deployed)
        while is_new_ray and deployment.serving():
            time.sleep(1)
        if is_new_ray:
            with FileLock(folder / "lock"):  # The command that stopped it still needs this Ray.
                pass
    return deployed


def status(name: str) -> "Status":
    """Return which version of `NAME` is being served, where, and by how many replicas."""
    with _deployed(name) as (version, _):
        from egocast.serving import deployment

        return deployment.status(version)


def rollback(name: str) -> "Status":
    """Return to the version that was served before this one."""
    with _deployed(name) as (version, _):
        from egocast.serving import deployment

        if not version.earlier:
            raise EgocastError(f"Nothing was served before {version}; deploy {name}:VERSION.")
        *earlier, number = version.earlier
        return deployment.status(
            _take_over(
                Store.from_environment(),
                Choice(version.name, number),
                tuple(earlier),
                version.settings,
                version.token_digest,
            )
        )


def stop(name: str) -> None:
    """Stop serving `NAME`."""
    with _deployed(name) as (version, folder):
        from egocast.serving import deployment

        record = Record.find(folder)
        deployment.take_down(uploads_folder(Store.from_environment(), version.name))
    while record and Record.find(folder) == record:
        time.sleep(0.1)


def _connected(record: Record | None) -> AbstractContextManager[None]:
    if record:
        return cluster.joined(record.ray_address, record.ray_token)
    return cluster.connected(workers=COUNTED_CPUS_PER_CORE * cluster.available_cores())


@contextmanager
def _deployed(name: str) -> Iterator[tuple["Version", Path]]:
    name = unicodedata.normalize("NFC", name)
    folder, absent = (
        deployment_folder(Store.from_environment(), name),
        f"{name} is not being served",
    )
    with FileLock(folder / "lock"):
        record = Record.find(folder)
        if record is None and not cluster.cluster_address():
            raise EgocastError(f"{absent} from this machine; for a cluster, set RAY_ADDRESS.")
        with _connected(record):
            from egocast.serving import deployment

            version = deployment.serving()
            if version is None or version.name != name:
                raise EgocastError(
                    f"{absent}." + (f" The cluster serves {version}." if version else "")
                )
            yield version, folder


def _start(
    store: Store, choice: Choice, settings: ServingSettings, host: str | None, port: int | None
) -> str | None:
    """Return the token, if one had to be made."""
    from egocast.serving import deployment

    is_local = is_loopback(deployment.listen(host, port))
    made = None if _given_digest() or is_local else secrets.token_urlsafe(24)
    secret = digest(made) if made else _given_digest()
    uploads, trained = (
        uploads_folder(store, choice.name),
        registered_artifact(store, choice.reference),
    )
    try:
        with deployment.loaded(
            choice.name, choice.number, (), trained, settings, secret
        ) as version:
            deployment.open_gateway(version, uploads)
    except EgocastError:
        deployment.take_down(uploads)
        raise
    return made


def _given_digest() -> str | None:
    return digest(token) if (token := os.environ.get("EGOCAST_TOKEN")) else None


def _take_over(
    store: Store,
    choice: Choice,
    earlier: tuple[int, ...],
    settings: ServingSettings,
    secret: str | None,
) -> "Version":
    from egocast.serving import deployment

    with deployment.loaded(
        choice.name,
        choice.number,
        earlier,
        registered_artifact(store, choice.reference),
        settings,
        secret,
    ) as version:
        deployment.switch(version)
    return version


def _require_same(live: "Version", choice: Choice, wanted: tuple[str | None, int | None]) -> None:
    from egocast.serving import deployment

    address = deployment.address()
    if live.name != choice.name or not deployment.listens_at(*wanted):
        raise EgocastError(
            f"{live} is being served at {deployment.url(*address)}; "
            f"`egocast stop {shlex.quote(live.name)}` first."
        )


def _describe(token: str | None, *, is_in_foreground: bool) -> Deployment:
    from egocast.serving import deployment

    version, (host, port) = deployment.serving(), deployment.address()
    assert version
    url, body = (
        deployment.url(host, port),
        json.dumps({"actions": [version.example]}, ensure_ascii=False),
    )
    secret = f' -H "Authorization: Bearer {token or "$EGOCAST_TOKEN"}"'

    headers = secret * bool(version.token_digest) + " -H 'Content-Type: application/json'"
    curl = f"curl {url}/v1/forecast{headers} -d {shlex.quote(body)}"
    return Deployment(str(version), url, token, curl, is_in_foreground)


def _read_settings(overrides: Overrides) -> dict[str, Any]:
    problems = Problems()
    given = dict(parse_overrides(overrides, problems))
    try:
        read = ServingSettings.model_validate(given).model_dump(exclude_unset=True)
    except ValidationError as failure:
        for error in failure.errors():
            key = str(error["loc"][0])
            hint = did_you_mean(key, ServingSettings.model_fields)
            is_known = key in ServingSettings.model_fields
            problems.add(
                f"{key} is {given[key]!r}: {error['msg']}."
                if is_known
                else f"{key} is not a setting of a deployment.{hint}"
            )
    problems.raise_if_any()
    return read
