"""A cluster's Jobs API."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from egocast.core.errors import EgocastError, UnavailableError, without_login
from egocast.runtime.cluster import environment
from egocast.runtime.startup import SUBMITTER

USUAL_ADDRESS, NAME = "http://127.0.0.1:8265", "egocast.name"
RAYS_PREAMBLE = re.compile(r"^(.*Runtime env is setting up.|Running entrypoint for job .*)\n", re.M)
# Ray would kill a stopped job after three, before its runs in MLflow have been ended.
SECONDS_TO_STOP = 30


@dataclass(frozen=True)
class ClusterJob:
    id: str
    name: str
    status: str
    """`pending`, `running`, `succeeded`, `failed` or `stopped`."""
    started: datetime
    seconds: float
    message: str
    """What Ray says of it."""

    @property
    def has_ended(self) -> bool:
        return self.status not in ("pending", "running")


class Jobs:
    def __init__(self, address: str | None) -> None:
        address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or USUAL_ADDRESS
        address = (address if "://" in address else f"http://{address}").rstrip("/")
        self.address = without_login(address)
        if not address.startswith(("http://", "https://")):
            raise EgocastError(
                f"The address is {self.address}; give the dashboard's, such as {USUAL_ADDRESS}."
            )
        for name in ("ray", "ray.dashboard.modules.dashboard_sdk"):
            logging.getLogger(name).setLevel(logging.ERROR)
        # Ray would prefer an address in the environment to the one that it is given.
        with self._asking(), environment({"RAY_API_SERVER_ADDRESS": address}):
            self.client = JobSubmissionClient(address)

    def submit(
        self, job_id: str, name: str, command: str, folder: Path, settings: Mapping[str, str]
    ) -> None:
        """Upload a folder, and run a command in it."""
        variables = {
            SUBMITTER: json.dumps(settings),
            "RAY_JOB_STOP_WAIT_TIME_S": str(SECONDS_TO_STOP),
            # As `worker_process_setup_hook`, it would miss the process that starts the command.
            WORKER_PROCESS_SETUP_HOOK_ENV_VAR: "egocast.runtime.startup.prepare",
        }
        needs = {"working_dir": str(folder), "env_vars": variables}
        with self._asking():
            self.client.submit_job(
                entrypoint=command,
                submission_id=job_id,
                runtime_env=needs,
                metadata={NAME: name},
            )

    def all(self) -> list[ClusterJob]:
        """Return egocast's jobs, the newest first."""
        with self._asking():
            own = [each for each in self.client.list_jobs() if NAME in (each.metadata or {})]
        return sorted(map(_describe, own), key=lambda job: job.started, reverse=True)

    def get(self, job_id: str) -> ClusterJob:
        with self._asking():
            if job_id.replace("-", "").isalnum():  # It becomes part of an address.
                try:
                    found = self.client.get_job_info(job_id)
                    if NAME in (found.metadata or {}):
                        return _describe(found)
                except RuntimeError as error:
                    if "404" not in str(error):
                        raise
        raise EgocastError(f"{self.address} has no job {job_id!r}; see `egocast jobs list`.")

    def log(self, job_id: str) -> str:
        with self._asking():
            return RAYS_PREAMBLE.sub("", self.client.get_job_logs(job_id))

    def stop(self, job_id: str) -> None:
        with self._asking():
            self.client.stop_job(job_id)

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise EgocastError(
                f"{self.address} needs the cluster's own token; set RAY_AUTH_TOKEN."
            ) from None
        except (OSError, RuntimeError) as error:
            cause = without_login(str(error).strip().partition("\n")[0])
            raise UnavailableError(f"Ray's Jobs API at {self.address} failed: {cause}") from None


def _describe(job: Any) -> ClusterJob:
    started = datetime.fromtimestamp(job.start_time / 1000).astimezone()
    seconds = (
        job.end_time / 1000 if job.end_time else datetime.now().timestamp()
    ) - job.start_time / 1000
    return ClusterJob(
        job.submission_id,
        job.metadata[NAME],
        job.status.lower(),
        started,
        round(seconds),
        job.message or "",
    )
