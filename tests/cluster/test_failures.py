"""Whatever fails, the job ends with the very weights and results of one that was left in peace."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from mlflow import MlflowClient

from egocast.core.locations import locate
from egocast.storage.artifacts import Artifact
from tests.api.conftest import words
from tests.cluster.conftest import ADDRESS, DATA
from tests.cluster.parts import wait_for

# Three workers do not fit on one node.
JOB = {"workers": 3, "mtcn.max_steps": 150, "rescoring.kind": "none", "checkpoint_minutes": 0.02}


def outcome(home, result):
    (trained,) = (home / "artifacts" / "mtcn").iterdir()
    files = (Artifact(trained).location / name for name in ("weights.safetensors", "history.json"))
    return result["metrics"], [
        each.read_bytes() for each in (*files, locate(result["outputs"]["recognitions"]))
    ]


def manifests(home, kind="*"):
    return {str(path): path.read_text() for path in home.glob(f"artifacts/{kind}/*/manifest.json")}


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

    def reach_training(self):
        """The features are copied, to save time."""
        source, copy = (f"{each.path}/artifacts/features/" for each in (self.calm_home, self.home))
        self.home.fs.copy(source, copy, recursive=True)
        self.submit()
        self.wait_for_checkpoint()

    def wait_for_checkpoint(self):
        wait_for(lambda: list(self.home.glob("artifacts/mtcn/*/checkpoints/last.pt")))
        self.finished = manifests(self.home)

    def assert_ends_well(self, *, took_up_checkpoint=True):
        result, log = self.cluster.result(self.id)
        assert outcome(self.home, result) == self.expected
        assert self.finished.items() <= manifests(self.home).items()
        if took_up_checkpoint:
            assert re.search(r"Continuing from the checkpoint at step \d+", log)
        client, name = MlflowClient(), self.settings["name"]
        experiments = [client.get_experiment_by_name("egocast").experiment_id]
        (run,) = client.search_runs(experiments, f"params.name = '{name}'")
        assert (run.info.run_id, run.info.status) == (result["run_id"], "FINISHED")
        stages = client.search_runs(experiments, f"tags.mlflow.parentRunId = '{run.info.run_id}'")
        assert [each.info.status for each in stages] == ["FINISHED"] * len(result["stages"])
        return log


@pytest.fixture
def job(cluster, calm, request):
    return Troubled(cluster, calm, request.node.name.removeprefix("test_"))


def test_a_killed_worker_is_replaced(cluster, job):
    job.reach_training()
    cluster.other.processes("RayTrainWorker")[0].kill()
    assert "A worker was lost" in job.assert_ends_well()


def test_a_node_dies_while_extracting_and_again_while_training(cluster, job):
    job.submit()
    wait_for(lambda: manifests(job.home) and cluster.other.processes("MapWorker"))
    cluster.other.kill()
    extracted = manifests(job.home)
    cluster.other.start()
    job.wait_for_checkpoint()
    assert extracted.items() < job.finished.items()
    cluster.other.kill()
    cluster.other.start()
    assert "A worker was lost" in job.assert_ends_well()


def test_a_killed_driver_is_continued_in_the_same_run(cluster, job):
    job.reach_training()
    cluster.head.processes("egocast.cli.submitted")[-1].kill()
    assert cluster.follow(job.id).returncode == 2
    job.submit()
    assert "Continuing run" in job.assert_ends_well()


def test_a_stopped_job_is_continued_too(cluster, job):
    job.reach_training()
    assert cluster.ask("jobs", "stop", job.id, "--address", ADDRESS)["status"] == "stopped"
    newest = cluster.ask("jobs", "list", "--address", ADDRESS)["jobs"][0]
    assert (newest["id"], newest["status"]) == (job.id, "stopped")
    job.submit()
    assert "Continuing run" in job.assert_ends_well()


def test_s3_fails_for_ten_seconds_while_extracting_and_again_while_training(cluster, job):
    def fail():
        cluster.gate.is_open, cluster.gate.dropped = False, 0
        wait_for(lambda: cluster.gate.dropped)
        time.sleep(10)
        cluster.gate.is_open = True

    job.submit()
    wait_for(lambda: manifests(job.home))
    fail()
    job.wait_for_checkpoint()
    fail()
    job.assert_ends_well(took_up_checkpoint=False)


def test_the_disks_fill_up(cluster, job):
    job.reach_training()
    fillers = [node.cache / "filler" for node in (cluster.head, cluster.other)]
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
    assert sorted(each.name for each in trained.iterdir()) == sorted(
        ["manifest.json", Artifact(trained).manifest.folder]
    )
