"""From a laptop with only an address: run, sweep, deploy and query, with everything in S3."""

import os
import re
import subprocess
import sys
from collections import Counter

import pytest
import requests
from mlflow import MlflowClient

from egocast.core.locations import locate
from tests.api.conftest import QUICK, words
from tests.cluster import parts
from tests.cluster.conftest import ADDRESS, DATA


@pytest.fixture(scope="module")
def pipeline(cluster):
    cluster.gate.requests.clear()
    result, log = cluster.result(cluster.submit("pipeline", {}))
    return result, log, list(cluster.gate.requests)


def test_a_pipeline_is_trained_from_s3_into_s3(pipeline):
    result, _, _ = pipeline
    assert result["pipeline"] == "routine:1"
    assert result["metrics"]["recognition/noun_top1"] > 0.9
    assert result["outputs"]["recognitions"].startswith("s3://results/main/runs/")
    assert len(locate(result["outputs"]["recognitions"]).read_text().splitlines()) == 1 + 2 * 12
    files = MlflowClient().get_run(result["run_id"]).info.artifact_uri
    assert re.match(r"s3://results/\w+/mlflow/", files)  # In the first home that used this MLflow.
    assert (locate(files) / "report.html").is_file()


def test_videos_are_read_by_range_and_features_once_a_node(pipeline):
    reads = [(path, headers.lower()) for verb, path, headers in pipeline[2] if verb == "GET"]
    videos = [headers for path, headers in reads if path.endswith(".mp4")]
    assert videos
    assert all("range: bytes=" in headers for headers in videos)
    features = Counter(path for path, _ in reads if path.endswith("features.safetensors"))
    assert 1 <= max(features.values()) <= 2


def test_a_sweep_is_submitted_like_a_job(cluster, pipeline):
    settings = {"sweep.job": "mtcn", "vary.mtcn.beta": "0.5,0.9", "rescoring.kind": "none"}
    result, _ = cluster.result(cluster.submit("beta", settings))
    assert [each["status"] for each in result["trials"]] == ["finished"] * 2
    assert {each["settings"]["mtcn.beta"] for each in result["trials"]} == {0.5, 0.9}
    assert locate(result["outputs"]["report"]).is_file()


def test_the_users_own_modules_go_along(cluster):
    result, _ = cluster.result(cluster.submit("examples/own_models.yaml", {"goal": "forecast"}))
    assert {"recognizer", "forecaster"} <= {each["name"] for each in result["stages"]}
    assert result["metrics"]["recognition/noun_top1"] > 0.9


def test_the_pipeline_is_served_across_the_nodes(cluster, pipeline):
    def on_head(*arguments):
        stores = {"MLFLOW_TRACKING_URI": os.environ["MLFLOW_TRACKING_URI"]}
        stores |= {
            "EGOCAST_HOME": "s3://results/main",
            "RAY_ADDRESS": f"127.0.0.1:{parts.RAY_PORT}",
        }
        line = [*cluster.head.entering(), sys.executable, "-m", "egocast", *arguments]
        done = subprocess.run(
            line, env=cluster.head.environment | stores, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr

    on_head("deploy", "routine", "--port", "8123")
    try:
        assert cluster.other.processes("ServeReplica")
        video = max((cluster.dataset / "videos").iterdir())
        expected = cluster.ask("predict", "routine", f"{DATA['dataset.path']}/videos/{video.name}")
        assert len(expected["actions"]) > 4
        server = "http://127.0.0.1:8123/v1"
        answer = requests.post(f"{server}/predict", files={"video": video.read_bytes()}).json()
        assert answer == expected
        futures = requests.post(f"{server}/forecast", json={"actions": answer["actions"]}).json()
        assert len(futures["futures"]) == QUICK["forecast.futures"]
        stream = f"{server}/streams/{requests.post(f'{server}/streams').json()['id']}"
        fed = requests.post(stream, video.read_bytes()).json()["actions"]
        assert len(fed + requests.delete(stream).json()["actions"]) > 4
    finally:
        on_head("stop", "routine")
    assert not list(locate("s3://results/main/deployments").rglob("uploaded-*"))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("workers=64", "needs 65 CPUs, but the cluster can give 4"),
        ("gpus_per_worker=1", "needs 1 GPUs, but the cluster can give 0"),
        ("dataset.path=/nowhere", "dataset.path is /nowhere, which the cluster cannot read"),
        ("dataset.path=s3://absent/x", "there is no bucket absent"),
    ],
)
def test_what_the_cluster_cannot_do_is_refused_before_any_work(cluster, setting, message):
    home = locate("s3://results/refused")
    refused = cluster.egocast(
        "submit", "mtcn", *words(DATA), setting, "--address", ADDRESS, home=home
    )
    assert refused.returncode == 2
    assert message in refused.stderr
    assert "Traceback" not in refused.stderr
    assert not home.exists()


def test_a_wrong_token_or_key_is_named(cluster):
    refused = cluster.egocast("jobs", "list", "--address", ADDRESS, RAY_AUTH_TOKEN="wrong")
    assert (refused.returncode, "set RAY_AUTH_TOKEN" in refused.stderr) == (2, True)
    refused = cluster.egocast("check", "mtcn", *words(DATA), AWS_SECRET_ACCESS_KEY="wrong")
    assert (refused.returncode, "AWS_SECRET_ACCESS_KEY" in refused.stderr) == (2, True)


def test_the_doctor_examines_each_node(cluster):
    machines = cluster.ask("doctor", "--address", ADDRESS)["machines"]
    assert sorted(machines) == ["node 127.0.0.1", "node 127.0.0.2"]
    for findings in machines.values():
        found = {each["topic"]: each["text"] for each in findings}
        assert found["storage"] == "s3://results/main can be written"


def test_cleaning_removes_only_what_deleted_runs_used(cluster, pipeline):
    before = cluster.ask("store")["kinds"]
    assert not any(each["unused_bytes"] for each in before.values())
    client = MlflowClient()
    for run in client.search_runs([client.get_experiment_by_name("egocast").experiment_id]):
        if {"egocast.sweep", "egocast.registered"} & run.data.tags.keys():
            client.delete_run(run.info.run_id)
    cluster.ask("store", "--clean")
    after = cluster.ask("store")["kinds"]
    assert after["mtcn"]["count"] < before["mtcn"]["count"]
    stages = cluster.ask("check", "pipeline", *words(QUICK | DATA))["stages"]
    assert all(each["reused"] for each in stages)


def test_no_credential_is_kept_or_logged(cluster, pipeline):
    s3, listed = (
        locate("s3://results").fs,
        cluster.ask("jobs", "list", "--address", ADDRESS)["jobs"],
    )
    headers = {"Authorization": f"Bearer {parts.RAY_TOKEN}"}
    texts = [
        *s3.cat(s3.find("results")).values(),
        (cluster.mlflow_folder / "mlflow.db").read_bytes(),
        requests.get(f"{ADDRESS}/api/jobs/", headers=headers).content,
        *(
            requests.get(f"{ADDRESS}/api/jobs/{job['id']}/logs", headers=headers).content
            for job in listed
        ),
    ]
    assert any(b"registered as" in text for text in texts)
    for secret in (parts.ACCESS_KEY, parts.SECRET_KEY, parts.RAY_TOKEN):
        assert not any(secret.encode() in text for text in texts)
