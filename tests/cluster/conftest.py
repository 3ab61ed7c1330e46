import json
import os
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HOME

from egocast.core.locations import locate
from tests.api.conftest import QUICK, command, words
from tests.cluster import parts
from tests.cluster.parts import wait_for
from tests.makers import write_dataset

ADDRESS = f"http://127.0.0.1:{parts.DASHBOARD_PORT}"
DATA = {"dataset.path": "s3://data/routine"}
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": parts.ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": parts.SECRET_KEY,
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{parts.GATE_PORT}",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_TRACKING_URI": f"http://127.0.0.1:{parts.MLFLOW_PORT}",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": parts.RAY_TOKEN,
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_health_check_period_ms": "1000",
    "RAY_worker_niceness": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HOME": HF_HOME,
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


class Cluster:
    def __init__(self, logs):
        self.logs, self.gate = logs, parts.Gate()
        disks = Path(tempfile.mkdtemp())  # A socket's path must be short.
        for name in ("system", "cache"):
            (disks / name).mkdir()
        self.head, self.other = (parts.Node(n, disks, logs / f"node{n}.log") for n in (1, 2))

    def egocast(self, *arguments, home="s3://results/main", **environment):
        return command(*arguments, env=os.environ | {"EGOCAST_HOME": str(home)} | environment)

    def ask(self, *arguments, **options):
        finished = self.egocast(*arguments, "--json", **options)
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    def submit(self, job, settings, **options):
        sent = self.ask(
            "submit", job, *words(QUICK | DATA | settings), "--address", ADDRESS, **options
        )
        return sent["job_id"]

    def follow(self, job_id):
        return self.egocast("jobs", "logs", job_id, "--follow", "--json", "--address", ADDRESS)

    def result(self, job_id):
        """Return what the job answers, and its log."""
        finished = self.follow(job_id)
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)["result"], finished.stderr


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, isolated):
    assert [name for _, name in socket.if_nameindex() if name[0] in "ew"] == [], (
        "use make test-cluster"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.setenv("EGOCAST_CACHE", str(tmp_path_factory.mktemp("cache")))
        own = Cluster(tmp_path_factory.mktemp("logs"))
        own.mlflow_folder = tmp_path_factory.mktemp("mlflow")
        servers = [
            parts.start_seaweed(tmp_path_factory.mktemp("s3")),
            parts.start_mlflow(own.mlflow_folder),
        ]
        own.head.start()
        own.other.start()
        wait_for(lambda: parts.listens(parts.S3_PORT) and parts.listens(parts.MLFLOW_PORT))
        s3 = locate("s3://data").fs
        for bucket in ("data", "results"):
            s3.mkdir(bucket)
        splits = ("train",) * 6 + ("val",) * 2
        own.dataset = write_dataset(tmp_path_factory.mktemp("routine"), splits, length=12)
        s3.put(f"{own.dataset}/", "data/routine/", recursive=True)
        yield own
        for each in (own.head, own.other, *servers):
            with suppress(ProcessLookupError):
                each.kill()
