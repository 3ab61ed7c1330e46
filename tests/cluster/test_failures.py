"""Whatever fails, the job ends with the very weights and results of one that was left in peace."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import pytest
from mlflow import MlflowClient

from egocast.core.locations import locate
from egocast.storage.artifacts import Artifact
from tests.api.conftest import words
from tests.cluster.conftest import ADDRESS, DATA
from tests.cluster.parts import wait_for

# Three workers do not fit on one node.
JOB = {
    "workers": 3,
    "mtcn.max_steps": 60,
    "features.audio_model": "null",
    "rescoring.kind": "none",
    "checkpoint_minutes": 0.01,
}


def outcome(home, result):
    (trained,) = (home / "artifacts" / "mtcn").iterdir()
    files = (Artifact(trained).location / name for name in ("weights.safetensors", "history.json"))
    return result["metrics"], [
        each.read_bytes() for each in (*files, locate(result["outputs"]["recognitions"]))
    ]


def runs(query):
    client = MlflowClient()
    return client.search_runs([client.get_experiment_by_name("egocast").experiment_id], query)


def manifests(home, kind="*"):
    texts = {str(path): path.read_text() for path in home.glob(f"artifacts/{kind}/*/manifest.json")}
    return {path: text for path, text in texts.items() if text}


@pytest.fixture(scope="module")
def calm(cluster):
    home = locate("s3://results/calm")
    result, _ = cluster.result(cluster.submit("mtcn", JOB, home=home))
    return home, outcome(home, result)


class Troubled:
    """The same job in a home of its own."""

    def __init__(self, cluster, calm, name):
        self.cluster, (self.calm_home, self.expected) = cluster, calm
        self.home, self.settings = locate(f"s3://results/{name}"), JOB | {"name": name}

    def submit(self):
        self.id = self.cluster.submit("mtcn", self.settings, home=self.home)
        return self.id

    def submit_with_features(self):
        """They are copied, to save time."""
        s3, (source, copy) = self.home.fs, (self.calm_home.path, self.home.path)
        files = s3.cat(s3.find(f"{source}/artifacts/features"))
        s3.pipe({key.replace(source, copy): own for key, own in files.items()})
        self.submit()

    @contextmanager
    def in_training(self):
        """Yield a worker after the first checkpoint. It is held still, lest the training end."""
        wait_for(lambda: list(self.home.glob("artifacts/mtcn/*/checkpoints/last.pt")))
        worker = self.cluster.other.processes("RayTrainWorker")[0]
        worker.suspend()
        self.finished = manifests(self.home)
        assert not manifests(self.home, "mtcn")
        yield worker
        with suppress(psutil.NoSuchProcess):
            worker.resume()

    def run(self):
        (only,) = runs(f"params.name = '{self.settings['name']}'")
        return only

    def assert_ends_well(self, *, took_up_checkpoint=True):
        result, log = self.cluster.result(self.id)
        assert outcome(self.home, result) == self.expected
        assert self.finished.items() <= manifests(self.home).items()
        if took_up_checkpoint:
            assert re.search(r"Continuing from the checkpoint at step \d+", log)
        run = self.run()
        assert (run.info.run_id, run.info.status) == (result["run_id"], "FINISHED")
        stages = runs(f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        assert [each.info.status for each in stages] == ["FINISHED"] * len(result["stages"])
        return log


@pytest.fixture
def job(cluster, calm, request):
    return Troubled(cluster, calm, request.node.name.removeprefix("test_"))


def test_a_killed_worker_is_replaced(job):
    job.submit_with_features()
    with job.in_training() as worker:
        worker.kill()
    assert "A worker was lost" in job.assert_ends_well()


def test_a_node_dies_while_extracting_and_again_while_training(cluster, job):
    job.submit()
    wait_for(lambda: manifests(job.home) and cluster.other.processes("MapWorker"))
    cluster.other.kill()
    extracted = manifests(job.home)
    cluster.other.start()
    with job.in_training():
        cluster.other.kill()
    cluster.other.start()
    assert extracted.items() < job.finished.items()
    assert re.search("mtcn +A worker was lost", job.assert_ends_well())


def test_a_driver_is_killed_and_the_next_is_stopped(cluster, job):
    job.submit_with_features()
    with job.in_training():
        cluster.head.processes("egocast.cli.submitted")[-1].kill()
    assert cluster.follow(job.id).returncode == 2
    wait_for(lambda: not cluster.other.processes("RayTrainWorker"))

    job.submit()
    wait_for(lambda: cluster.other.processes("RayTrainWorker"))
    with job.in_training():
        assert cluster.ask("jobs", "stop", job.id, "--address", ADDRESS)["status"] == "stopped"
    newest = cluster.ask("jobs", "list", "--address", ADDRESS)["jobs"][0]
    assert (newest["id"], newest["status"]) == (job.id, "stopped")
    assert job.run().info.status == "KILLED"

    job.submit()
    assert "Continuing run" in job.assert_ends_well()


def test_s3_fails_for_ten_seconds_while_extracting_and_again_while_training(cluster, job):
    def let_it_fail():
        wait_for(lambda: cluster.gate.dropped)
        time.sleep(10)
        cluster.gate.is_open, cluster.gate.dropped = True, 0

    job.submit()
    wait_for(lambda: manifests(job.home))
    cluster.gate.is_open = False
    let_it_fail()
    with job.in_training():
        cluster.gate.is_open = False
    let_it_fail()
    job.assert_ends_well(took_up_checkpoint=False)


def test_the_disks_fill_up(cluster, job):
    job.submit_with_features()
    fillers = [node.cache / "filler" for node in (cluster.head, cluster.other)]
    with job.in_training():
        for filler in fillers:
            with suppress(OSError):
                filler.write_bytes(bytes(2**28))
    failed = cluster.follow(job.id)
    for filler in fillers:
        filler.unlink()
    assert failed.returncode == 2
    assert re.search("The disk .*is full", failed.stderr)
    assert "Traceback" not in failed.stderr
    assert not manifests(job.home, "mtcn")
    job.submit()
    job.assert_ends_well()


def test_two_jobs_that_write_the_same_artifacts_both_succeed(cluster):
    home, settings = (
        locate("s3://results/twins"),
        {"action_lm.max_steps": 400, "checkpoint_minutes": 0.01},
    )
    line = ("run", "action-lm", *words(DATA | settings), "--inline")
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: cluster.ask(*line, home=home), range(2))
    assert [each["stages"][0]["reused"] for each in (one, other)] == [False, False]
    assert one["metrics"] == other["metrics"]
    assert one["run_id"] != other["run_id"]
    (trained,) = (home / "artifacts" / "action_lm").iterdir()
    left = {
        key.removeprefix(f"{trained.path}/").split("/")[0] for key in home.fs.find(trained.path)
    }
    assert left == {"manifest.json", Artifact(trained).manifest.folder}
