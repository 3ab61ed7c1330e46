"""The command as a process: its errors, its signals and its wheel."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

from egocast.runtime.tracking import Tracker
from tests.api.conftest import command
from tests.makers import write_dataset

ROOT = Path(__file__).parent.parent.parent
HEAVY = {"torch", "ray", "mlflow", "transformers"}


def imported(finished):
    return {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}


def traced(*arguments):
    return command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})


def start(*arguments):
    return psutil.Popen(
        [sys.executable, "-m", "egocast", *arguments], stderr=subprocess.PIPE, text=True
    )


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.2)


def stop(process, how):
    """Send a signal, and return the processes that outlive the command, with its last words."""
    started = process.children(recursive=True)
    assert started
    process.send_signal(how)
    _, log = process.communicate(timeout=60)
    _, alive = psutil.wait_procs(started, timeout=5)
    return [each for each in alive if each.status() != psutil.STATUS_ZOMBIE], log


def test_help_imports_nothing_heavy():
    finished = traced("--help")
    assert "predict" in finished.stdout
    assert "typer" in imported(finished)
    assert not imported(finished) & HEAVY


def test_all_mistakes_are_listed_together_before_anything_heavy_loads(tmp_path):
    write_dataset(tmp_path)
    (tmp_path / "videos" / "v1.mp4").unlink()
    with (tmp_path / "segments.csv").open("a") as table:
        table.write("v0,5,4,lift,cup,train\nv2,7,30,lift,cup,val\n")
    finished = traced(
        "run", "pipeline", f"dataset.path={tmp_path}", "mtcn.windw=5", "seed=x", "--json"
    )
    assert (finished.returncode, finished.stdout) == (2, "")
    for expected in (
        "5 problems",
        "'mtcn.window'",
        "seed is 'x'",
        "row 26: stop is 4",
        "row 10: video is 'v1'",
        "row 27",
    ):
        assert expected in finished.stderr
    assert "Traceback" not in finished.stderr
    assert not imported(finished) & HEAVY


def test_a_mistake_found_on_a_worker_is_one_message(tmp_path):
    settings = [
        f"dataset.path={write_dataset(tmp_path)}",
        "action_lm.learning_rate=1e30",
        "mtcn.window=3",
    ]
    finished = command("run", "action-lm", *settings)
    assert finished.returncode == 2, finished.stderr
    assert finished.stderr.splitlines()[-1].startswith("Error: The loss became")
    assert "Traceback" not in finished.stderr


def test_sigterm_during_extraction_leaves_nothing_behind_and_starts_no_other_ray(tmp_path):
    process = start(
        "run", "extract", f"dataset.path={write_dataset(tmp_path)}", "features.clips=1000"
    )

    def is_extracting():
        with suppress(psutil.NoSuchProcess):
            return any(
                "MapWorker" in "".join(each.cmdline()) for each in process.children(recursive=True)
            )

    try:
        wait_until(is_extracting, process)
    finally:
        survivors, log = stop(process, signal.SIGTERM)
    assert (survivors, process.returncode) == ([], 130)
    (said,) = [line for line in log.splitlines()[1:] if not line.startswith("  features")]
    assert said.startswith("Stopped. Finished work is kept")


def test_training_stays_on_loopback_and_ctrl_c_leaves_nothing_behind(tmp_path, store):
    tracker = Tracker.open(store)
    settings = [
        f"dataset.path={write_dataset(tmp_path)}",
        "mtcn.window=3",
        "action_lm.epochs=1000",
    ]
    process = start("run", "action-lm", *settings, "action_lm.batch_size=2", "workers=2")

    def running():
        return tracker.client.search_runs([tracker.experiment_id], "status = 'RUNNING'")

    try:
        wait_until(lambda: any("loss" in run.data.metrics for run in running()), process)
        sockets = [
            each
            for one in (process, *process.children(recursive=True))
            for each in one.net_connections()
        ]
    finally:
        survivors, log = stop(process, signal.SIGINT)
    addresses = {address.ip for each in sockets for address in (each.laddr, each.raddr) if address}
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}
    assert (survivors, running(), process.returncode) == ([], [], 130)
    assert "Traceback" not in log


def test_ui_serves_mlflow_until_it_is_stopped():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "choose another with --port" in command("ui", f"--port={port}").stderr
    process = start("ui", f"--port={port}", "--no-browser")
    try:
        assert any("MLflow is at" in line for line in process.stderr)
        address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name?experiment_name=egocast"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(address, timeout=60).status == 200
    finally:
        survivors, _ = stop(process, signal.SIGINT)
    assert survivors == []


def test_the_wheel_carries_its_jobs(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    (tmp_path / "site/egocast/jobs/action-lm.yaml").rename(
        tmp_path / "site/egocast/jobs/from-wheel.yaml"
    )
    settings = [f"dataset.path={write_dataset(tmp_path)}", "mtcn.window=3", "action_lm.kind=ngram"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    finished = command("run", "from-wheel", *settings, "--inline", cwd=tmp_path, env=environment)
    assert "recognition, top-1" in finished.stdout, finished.stderr
    assert (tmp_path / "site/egocast/tune_spaces/beta.yaml").exists()
