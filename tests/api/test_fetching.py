"""`egocast fetch`, and what `check` says of a model that cannot be had, against a mock Hub."""

import json
import os
import re
import threading
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.api.conftest import command
from tests.makers import write_csv

COMMIT, MEMBER, STRANGER = "c" * 40, "hf_member", "hf_stranger"
FILES = {"config.json": b"{}", "model.safetensors": b"weights", "pytorch_model.bin": b"older"}
PALM = ["past=labels", "forecaster.kind=palm", "llm.prompt=actions"]


class Hub(BaseHTTPRequestHandler):
    """Gives anyone `open/*`, and a member the weights of `gated/*` and all of `private/*`."""

    def do_GET(self):
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        owner, file = re.match(r"(?:/api/models)?/(\w+)/\w+/\w+/\w+/?([\w.]*)", self.path).groups()
        if token not in ("", MEMBER, STRANGER):
            self.answer(401, {"X-Error-Message": "Invalid credentials in Authorization header"})
        elif token != MEMBER and owner == "private":
            self.answer(404 if token else 401, {"X-Error-Code": "RepoNotFound"})
        elif token != MEMBER and owner == "gated" and "model" in file:
            self.answer(403 if token else 401, {"X-Error-Code": "GatedRepo"})
        elif file:
            headers = {"X-Repo-Commit": COMMIT, "ETag": sha1(FILES[file]).hexdigest()}
            self.answer(200, headers, FILES[file])
        else:
            tree = [
                {"type": "file", "path": name, "size": len(own), "oid": sha1(own).hexdigest()}
                for name, own in FILES.items()
            ]
            self.answer(200, {}, json.dumps(tree).encode())

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")


@pytest.fixture
def egocast(tmp_path):
    """The command, with an empty cache and no Hub but the mock."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        usual = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        usual |= {"HF_HOME": str(tmp_path / "hub"), "NO_PROXY": "127.0.0.1"}
        usual["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield lambda *words, **variables: command(*words, env=usual | variables)
        server.shutdown()


@pytest.fixture
def labels(tmp_path):
    rows = [("a", 0, 1, "take", "cup", "train"), ("b", 0, 1, "take", "cup", "val")]
    write_csv(
        tmp_path / "segments.csv", [("video", "start", "stop", "verb", "noun", "split"), *rows]
    )
    return f"dataset.path={tmp_path}"


def test_a_sweeps_models_are_fetched_without_its_data_and_then_need_no_hub(egocast, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    sweep = ["fetch", "exemplar-count", *PALM, "dataset.path=s3://far/away", "--json"]
    sweep += ["vary.llm.model=gated/large,private/small", f"exemplars.model={tmp_path}"]
    online = egocast(*sweep, HF_TOKEN=MEMBER)
    assert online.returncode == 0, online.stderr
    models = {model["name"]: Path(model["folder"]) for model in json.loads(online.stdout)["models"]}
    assert set(models) == {str(tmp_path), "gated/large", "private/small"}
    assert sorted(os.listdir(models["gated/large"])) == ["config.json", "model.safetensors"]

    offline = egocast(*sweep, "vary.llm.model=gated/large,open/other", HF_HUB_OFFLINE="1")
    assert offline.returncode == 2
    error = offline.stderr.splitlines()[-1]
    assert re.fullmatch(r"Error: llm.model is 'open/other', .* run `egocast fetch` .*", error)


@pytest.mark.parametrize(
    ("token", "of_gated", "of_private"),
    [
        ("", "no token here; accept its terms at .*/gated/large, then set HF_TOKEN", "a private"),
        (STRANGER, "is gated; accept its terms .* account of the token", "token here can see"),
        ("hf_expired", "refuses the token", "refuses the token"),
    ],
)
def test_check_says_why_a_model_cannot_be_had(egocast, labels, token, of_gated, of_private):
    models = ["llm.model=gated/large", "exemplars.model=private/small"]
    checked = egocast("check", "forecast", labels, *PALM, *models, HF_TOKEN=token)
    assert checked.returncode == 2
    assert re.search(f"llm.model is 'gated/large', .*{of_gated}", checked.stderr)
    assert re.search(f"exemplars.model is 'private/small', .*{of_private}", checked.stderr)
    assert "Traceback" not in checked.stderr
    assert "hf_" not in checked.stderr
