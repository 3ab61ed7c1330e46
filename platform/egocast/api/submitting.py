"""Sending a job or a sweep to a cluster, and following it there."""

import json
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from egocast.api.checking import JobPlanner
from egocast.api.progress import status_console
from egocast.core.errors import EgocastError, Problems, without_login
from egocast.core.settings import Settings
from egocast.planning.extensions import own_classes, own_files
from egocast.planning.job_files import PACKAGE, Overrides, find_file, load_job
from egocast.storage.files import unpack
from egocast.sweeps.planner import Planner
from egocast.sweeps.space_files import is_space, load_space

if TYPE_CHECKING:
    from egocast.runtime.jobs import ClusterJob, Jobs

# A submitted command starts a line with each of these for the submitter, who is shown neither.
CHECKED, RESULT = "[egocast checked]", "[egocast result] "
ERROR = re.compile("^Error: ", re.MULTILINE)
POLL_SECONDS = 0.5
WHERE_RESULTS_GO = ("EGOCAST_HOME", "AWS_ENDPOINT_URL", "MLFLOW_TRACKING_URI")


@dataclass(frozen=True)
class Submission:
    job_id: str
    address: str
    status: str
    result: dict[str, Any] | None
    """What `run --json` or `sweep --json` prints, once it has succeeded."""


def submit(
    job: str | Path,
    overrides: Overrides = (),
    *,
    address: str | None = None,
    follow: bool = False,
    quiet: bool = False,
) -> Submission:
    """Send a job or a sweep to the Ray Jobs API at `address`, with the code that it runs.

    It returns once the cluster has checked the job, or with `follow` once the job has ended.
    """
    problems, space = Problems(), None
    if is_space(job):
        planner = Planner(space := load_space(job, overrides, problems), JobPlanner())
        planner.check(problems)
        problems.raise_if_any()
        file, tried = find_file(space.job, "jobs"), [planner.job, *planner.each_job(problems)]
    else:
        file, tried = find_file(job, "jobs"), [load_job(job, [overrides], problems)]
        problems.raise_if_any()
    name = Path(job).stem if space else tried[0].name
    with upload_folder() as folder:
        for each in {str(own_classes(each)): each for each in tried}.values():
            unpack({to: path.read_bytes() for to, path in own_files(each, file).items()}, folder)
        _write(folder / "job.yaml", tried[0])
        if space:
            bare = space.model_copy(update={"job": "job.yaml", "settings": {}})
            _write(folder / "sweep" / f"{name}.yaml", bare)
        return send(folder, "sweep" if space else "run", name, address, follow=follow, quiet=quiet)


def jobs(*, address: str | None = None) -> list["ClusterJob"]:
    """Return the jobs that egocast has sent to a cluster, the newest first."""
    return _jobs(address).all()


def job_logs(
    job_id: str,
    *,
    address: str | None = None,
    follow: bool = False,
    show: Callable[[str], None] = print,
) -> Submission:
    """`show` each line that a job has printed, and with `follow` the rest as they come."""
    return _watch(_jobs(address), job_id, show, until=None if follow else "")


def stop_job(job_id: str, *, address: str | None = None) -> "ClusterJob":
    """Stop a job, and wait for that. Submitted again, it goes on from where it was."""
    cluster = _jobs(address)
    cluster.stop(cluster.get(job_id).id)
    while not (job := cluster.get(job_id)).has_ended:
        time.sleep(POLL_SECONDS)
    return job


@contextmanager
def upload_folder() -> Iterator[Path]:
    """Yield a folder that holds this very egocast, so that the cluster runs the same code."""
    with tempfile.TemporaryDirectory(prefix="egocast-") as folder:
        shutil.copytree(
            PACKAGE, Path(folder, "egocast"), ignore=shutil.ignore_patterns("__pycache__")
        )
        yield Path(folder)


def send(
    folder: Path, command: str, name: str, address: str | None, *, follow: bool, quiet: bool
) -> Submission:
    cluster, console = _jobs(address), status_console(quiet=quiet)
    job_id = f"egocast-{secrets.token_hex(4)}"
    cluster.submit(job_id, name, f"python -m egocast.cli.submitted {command}", folder, _own_store())
    console.print(f"Sent to {cluster.address} as {job_id}. It goes on if this command is stopped.")
    return _watch(cluster, job_id, console.print, until=None if follow else CHECKED)


def _own_store() -> dict[str, str]:
    """A cluster with no EGOCAST_HOME uses the submitter's, if that is on S3. No secret is sent."""
    if not os.environ.get("EGOCAST_HOME", "").startswith("s3://"):
        return {}
    given = {name: os.environ.get(name, "") for name in WHERE_RESULTS_GO}
    return {
        name: without_login(value)
        for name, value in given.items()
        if value.startswith(("s3://", "http://", "https://"))
    }


def _watch(
    cluster: "Jobs", job_id: str, show: Callable[[str], None], until: str | None
) -> Submission:
    """Show the log until it holds `until`, or the job ends. Its failure is raised."""
    shown = 0
    while True:
        job, log = cluster.get(job_id), cluster.log(job_id)
        log, *error = ERROR.split(log, maxsplit=1)
        lines = log.splitlines() if job.has_ended else log.split("\n")[:-1]
        for line in lines[shown:]:
            if not line.startswith((CHECKED, RESULT)):
                show(line)
        shown = max(shown, len(lines))
        if job.status == "failed":
            raise EgocastError(
                "".join(error).strip() or f"{job_id} failed: {job.message.partition(', last')[0]}"
            )
        if job.has_ended or (until is not None and until in log):
            results = (
                json.loads(line.removeprefix(RESULT)) for line in lines if line.startswith(RESULT)
            )
            return Submission(job_id, cluster.address, job.status, next(results, None))
        time.sleep(POLL_SECONDS)


def _write(path: Path, settings: Settings) -> None:
    path.parent.mkdir(exist_ok=True)
    given = settings.model_dump(mode="json", exclude_unset=True)
    path.write_text(yaml.safe_dump(given, sort_keys=False), encoding="utf-8")


def _jobs(address: str | None) -> "Jobs":
    from egocast.runtime.jobs import Jobs  # Slow to import, so mistakes come first.

    return Jobs(address)
