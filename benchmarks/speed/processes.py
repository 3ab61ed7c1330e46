"""Running the egocast command, with a store of the benchmark's own."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from unittest.mock import patch

import requests

import egocast.runtime  # noqa: F401  It sets MLflow's variables, which `home` would otherwise undo.

EGOCAST = (sys.executable, "-m", "egocast")


@contextmanager
def home(folder):
    """Keep this process and its children away from the user's store, tracker and cluster."""
    with patch.dict(os.environ, EGOCAST_HOME=str(folder)):
        for name in ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "EGOCAST_TOKEN"):
            os.environ.pop(name, None)
        yield


def words(*arguments):
    """A mapping among the arguments becomes `key=value` for each of its items."""
    return [
        str(word)
        for each in arguments
        for word in ([f"{key}={each[key]}" for key in each] if isinstance(each, dict) else [each])
    ]


def command(*arguments):
    """Return what it prints, which is parsed if `--json` comes last."""
    finished = subprocess.run([*EGOCAST, *words(*arguments)], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(f"egocast {arguments[0]} failed:\n{finished.stderr}")
    return json.loads(finished.stdout) if arguments[-1] == "--json" else finished.stdout


@contextmanager
def server(*arguments):
    """Start a command that serves on loopback, and once it is healthy give a function to ask it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [*EGOCAST, *words(*arguments), f"--port={port}"]
    with (
        subprocess.Popen(line, stdout=subprocess.DEVNULL) as process,
        requests.Session() as session,
    ):
        session.trust_env = False

        def ask(method, path, **options):
            response = session.request(method, f"http://127.0.0.1:{port}{path}", **options)
            response.raise_for_status()
            return response

        try:
            while not _is_healthy(ask):
                if process.poll() is not None:
                    raise RuntimeError(f"egocast {arguments[0]} ended before it served")
                time.sleep(0.1)
            yield ask
        finally:
            process.terminate()


def _is_healthy(ask):
    with suppress(requests.RequestException):
        return ask("GET", "/health").ok
    return False
