"""MLflow's web interface, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from egocast.core.errors import EgocastError
from egocast.storage.files import cache_folder

HOST = "127.0.0.1"


def require_free_port(host: str, port: int) -> None:
    try:
        if port < 1:
            raise OverflowError("ports count from 1")
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError) as error:
        raise EgocastError(
            f"Cannot listen on {host} port {port} ({error}); choose another with --port."
        ) from error


@contextmanager
def mlflow_server(tracking_uri: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    """Yield the server's process once it answers, and end it after the block."""
    require_free_port(HOST, port)
    log = cache_folder("logs") / f"mlflow-{port}.log"
    with log.open("wb") as messages:
        server = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "mlflow",
                "server",
                f"--host={HOST}",
                f"--port={port}",
                "--workers=1",
                "--uvicorn-opts=--log-level=warning",
            ],
            env=os.environ
            | {
                "MLFLOW_BACKEND_STORE_URI": tracking_uri,
                "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            },
            stdout=messages,
            stderr=messages,
            start_new_session=True,
        )
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise EgocastError(f"MLflow's server stopped as it started; see {log}.")
            time.sleep(0.2)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex((HOST, port)) == 0
