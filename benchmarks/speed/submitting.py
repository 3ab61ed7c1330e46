"""`submit` and `jobs`, on a Ray of one node that listens on loopback."""

import os
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

import egocast
from benchmarks.speed.processes import command, home
from benchmarks.speed.workspaces import workspaces
from egocast.runtime.cluster import EMBEDDED, EVERYWHERE
from egocast.runtime.ui import require_free_port
from tests.cluster import parts

PRIVATE = {"RAY_AUTH_MODE": "token"} | {
    key: value for key, value in EMBEDDED.items() if key.startswith(("RAY", "GLOO"))
}


@contextmanager
def head_node():
    for port in (parts.RAY_PORT, parts.DASHBOARD_PORT):
        require_free_port("127.0.0.1", port)
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, EVERYWHERE | PRIVATE):
        # Ray probes the cloud providers' metadata addresses unless its home has this file.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        line = [sys.executable, Path(parts.__file__).with_name("node.py"), "1", str(parts.RAY_PORT)]
        log = Path(folder, "log")
        node = psutil.Process(parts.start(line, log, env=os.environ | {"HOME": folder}).pid)
        try:
            parts.wait_for(lambda: "has started" in log.read_text(), seconds=120)
            yield f"http://127.0.0.1:{parts.DASHBOARD_PORT}"
        finally:
            for each in (*node.children(recursive=True), node):
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def rows(bench):
    with home(bench.folder / "home"), head_node() as address:
        at, sent = {"address": address}, []
        egocast.jobs(**at)  # This pays for the imports.

        def function(own):
            sent.append(egocast.submit("mtcn", own.epic_settings, quiet=True, **at).job_id)

        def line(own):
            given = ("submit", "mtcn", own.epic_settings, "--address", address, "--json")
            sent.append(command(*given)["job_id"])

        def stop_all():
            for job_id in sent:
                egocast.stop_job(job_id, **at)

        sizes = workspaces(bench)
        yield bench.growth("`egocast.submit`, until checked", function, sizes, after=stop_all)
        yield bench.growth("`egocast submit`, until checked", line, sizes, after=stop_all)
        yield bench.growth("`egocast.jobs`", lambda _: egocast.jobs(**at))
        yield bench.growth(
            "`egocast jobs list`", lambda _: command("jobs", "list", "--address", address)
        )
        yield bench.growth(
            "`egocast.job_logs`", lambda _: egocast.job_logs(sent[0], show=len, **at)
        )
        yield bench.growth(
            "`egocast jobs logs`", lambda _: command("jobs", "logs", sent[0], "--address", address)
        )
        function(sizes[0])
        yield bench.growth("`egocast.stop_job`", lambda _: egocast.stop_job(sent[-1], **at))
        function(sizes[0])
        yield bench.growth(
            "`egocast jobs stop`", lambda _: command("jobs", "stop", sent[-1], "--address", address)
        )
