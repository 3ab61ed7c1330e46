"""SeaweedFS, an MLflow server and two Ray nodes, and ways to make each of them fail."""

import json
import os
import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

ACCESS_KEY, SECRET_KEY, RAY_TOKEN = "test-access-key", "test-secret-5f1c9a", "test-token-83be07"
S3_PORT, GATE_PORT, MLFLOW_PORT, DASHBOARD_PORT, RAY_PORT = 8333, 9000, 5000, 8265, 6379
REQUEST = re.compile(rb"^(GET|PUT) (\S+) HTTP/1.1\r\n(.*?)\r\n\r\n", re.DOTALL)


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited too long for {condition}"
        time.sleep(0.2)
    return found


def listens(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def start(command, log, **options):
    with log.open("ab") as file:
        return subprocess.Popen(command, stdout=file, stderr=file, **options)


def start_seaweed(folder):
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = (
        "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -volume.max=100 -s3 "
        f"-master.volumeSizeLimitMB=64 -s3.port={S3_PORT} -s3.port.iceberg=0 -s3.config=s3.json "
        # Without this its parts reconnect as they start, and a race there can leave it spinning.
        "-master.port.grpc=19333"
    )
    return start(["weed", "server", *options.split()], folder / "log", cwd=folder)


def start_mlflow(folder):
    options = f"--port={MLFLOW_PORT} --workers=1 --backend-store-uri=sqlite:///mlflow.db"
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    command = ["mlflow", "server", *options.split()]
    return start(command, folder / "log", cwd=folder, env=os.environ | quiet)


class Gate(socketserver.ThreadingTCPServer):
    """Stands before S3, notes each request, and drops every connection while it is shut."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self):
        super().__init__(("127.0.0.1", GATE_PORT), None)
        self.is_open, self.dropped, self.requests = True, 0, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", S3_PORT)) as server:
            threading.Thread(target=self._pass, args=(server, client), daemon=True).start()
            self._pass(client, server)

    def _pass(self, source, sink):
        with suppress(OSError):
            while piece := source.recv(2**16):
                if not self.is_open:
                    self.dropped += 1
                    break
                if request := REQUEST.match(piece):
                    self.requests.append(tuple(map(bytes.decode, request.groups())))
                sink.sendall(piece)
        for each in (source, sink):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class Node:
    """A Ray node. Both have the same paths, but neither can see the other's files or processes."""

    def __init__(self, number, disks, log):
        self.number, self.disks, self.log = number, disks, log
        # It has keys and a token, but no word of where the results go.
        self.environment = {
            **{
                key: own for key, own in os.environ.items() if not key.startswith(("EGO", "MLFLOW"))
            },
            "HOME": f"{disks}/system",
            "TMPDIR": f"{disks}/system",
            "EGOCAST_CACHE": f"{disks}/cache",
        }
        self.environment.pop("PYTHONPATH", None)

    def start(self):
        script = f"""
            mount -t tmpfs system $HOME && mount -t tmpfs -o size=256m cache $EGOCAST_CACHE
            echo '{{}}' > $HOME/ray_bootstrap_config.yaml
            {sys.executable} {Path(__file__).with_name("node.py")} {self.number} {RAY_PORT}
        """
        apart = "unshare --mount --pid --fork --kill-child --mount-proc bash -c"
        self.log.write_text("")
        self.process = start([*apart.split(), script], self.log, env=self.environment)
        wait_for(lambda: "has started" in self.log.read_text() or self.process.poll())
        assert self.process.poll() is None, self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def processes(self, words):
        found = []
        for each in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [each] if words in " ".join(each.cmdline()) else []
        return found

    @property
    def cache(self):
        return Path(f"/proc/{self._first_pid}/root{self.disks}/cache")

    def entering(self):
        """Return the start of a command that runs on this node."""
        return ["nsenter", f"--target={self._first_pid}", "--mount", "--pid"]

    @property
    def _first_pid(self):
        return psutil.Process(self.process.pid).children()[0].pid
