"""One deployment, started by the command and called as its users would."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
import requests

import egocast
from egocast.runtime.registry import choose_version
from egocast.runtime.tracking import Tracker
from egocast.storage.artifacts import Store
from tests.api.conftest import command
from tests.api.test_untrimmed import SCRIPT, remux
from tests.makers import counting_frames, read_csv, write_csv, write_video

PAST = {"actions": [{"verb": verb, "noun": noun} for verb, noun in SCRIPT[:2]]}


class Server(NamedTuple):
    process: psutil.Popen
    url: str
    curl: str
    video: Path

    def __call__(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=120, **options)

    def predict(self, name, content, **more):
        return self("POST", "/v1/predict", files={"video": (name, content), **more})


@pytest.fixture(scope="module")
def versions(trained):
    """The first is the best. The second is worse, and the third is broken."""
    changes = [{}, {"forecaster.kind": "last"}, {"forecaster.kind": "repeat"}]
    settings = trained.settings | {"name": "served"}
    runs = [egocast.run("pipeline", settings | each, inline=True, quiet=True) for each in changes]
    source = Tracker.open(Store.from_environment()).client.get_model_version("served", "3").source
    next(Path(source.removeprefix("file://")).rglob("classifier/weights.safetensors")).write_text(
        "?"
    )
    return runs


@pytest.fixture(scope="module")
def server(trained, versions):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    limits = ["max_gigabytes=0.002", "max_hours=0.01", "max_streams=2", "max_replicas=1"]
    line = [
        sys.executable,
        "-m",
        "egocast",
        "deploy",
        "served",
        f"--port={port}",
        *limits,
        "--json",
    ]
    process = psutil.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        deployed = json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))
        video = trained.settings["dataset.path"] / "videos" / "v2.mp4"
        yield Server(process, deployed["url"], deployed["curl"], video)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
        process.communicate(timeout=60)


def assert_no_upload_stays(store):
    deadline = time.monotonic() + 30
    while left := list(store.home.glob("deployments/*/uploads/*")):
        assert time.monotonic() < deadline, left
        time.sleep(0.05)


def test_the_best_version_is_chosen_among_those_scored_alike(trained, versions, store):
    tracker = Tracker.open(store)
    assert choose_version(tracker, "served", None).number == 1
    assert choose_version(tracker, versions[1].run_id, None).number == 2
    for change in ({}, {"forecaster.kind": "last", "forecast.sample": 1}):
        egocast.run(
            "pipeline", trained.settings | {"name": "unlike"} | change, inline=True, quiet=True
        )
    assert choose_version(tracker, "unlike", None).reason.endswith(
        "leaving out 1 not scored as the newest was"
    )


def test_its_answers_are_those_of_predict(server, tmp_path, store):
    table = write_csv(tmp_path / "s.csv", [("start", "stop"), (0, 1), (1, 2)])
    for segments in (None, table):
        more = {"segments": segments.read_bytes()} if segments else {}
        answer = server.predict("v2.mp4", server.video.read_bytes(), **more).json()
        assert answer == egocast.predict("served:1", server.video, segments, quiet=True).to_dict()
    assert server("POST", "/v1/forecast", json=PAST).json()["futures"][0] == answer["futures"][0]
    printed = subprocess.run(
        server.curl, shell=True, capture_output=True, env={"PATH": os.environ["PATH"]}, check=True
    )
    assert len(json.loads(printed.stdout)["futures"]) == 2
    assert (
        'egocast_requests_total{route="/v1/predict",status="200"} 2'
        in server("GET", "/metrics").text
    )
    assert "/v1/streams" in server("GET", "/openapi.json").json()["paths"]
    assert_no_upload_stays(store)


def test_bad_input_is_named_and_the_next_request_succeeds(server, tmp_path, store):
    front = remux(server.video, tmp_path / "front.mp4", movflags="faststart")
    (tmp_path / "secret.ts").write_bytes(remux(server.video, tmp_path / "v.ts"))
    playlists = [
        f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\nfile://{tmp_path}/secret.ts\n#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile {tmp_path}/secret.ts\n",
    ]
    long = write_video(tmp_path / "long.mp4", counting_frames(40), fps=1).read_bytes()
    wrong = {"actions": [{"verb": "lift", "noun": "cupp"}]}
    answers = [
        (server.predict("notes.txt", b"some text"), 422, "video notes.txt: it is not a video"),
        (server.predict("cut.mp4", front[: len(front) // 2]), 422, "cut.mp4"),
        *((server.predict("list.m3u8", each), 422, "it is not a video") for each in playlists),
        (
            server.predict("v.mp4", front, segments=("s.csv", "start,stop\n3,2")),
            422,
            "s.csv, row 2",
        ),
        (server("POST", "/v1/predict", data={"video": str(server.video)}), 422, "as files"),
        (server("POST", "/v1/forecast", json=wrong), 422, "Did you mean 'cup'"),
        (server("POST", "/v1/forecast", json={"actions": [{}]}), 422, "verb"),
        (server.predict("long.mp4", long), 413, "hours"),
        (server.predict("big.mp4", bytes(2_100_000)), 413, "2,000,000 bytes"),
        (server("POST", "/v1/forecast", data=iter([bytes(2**20)] * 3)), 413, "bytes"),
        (
            server("POST", "/v1/forecast", json=PAST, headers={"Origin": "http://other.example"}),
            403,
            "other sites",
        ),
        (server("GET", "/health", headers={"Host": "other.example"}), 403, "localhost"),
    ]
    for answer, status, cause in answers:
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text
        assert str(store.home) not in answer.text
    assert len(server.predict("v.mp4", front).json()["actions"]) == 8
    assert_no_upload_stays(store)


def test_a_stream_returns_actions_as_they_end_and_streams_are_limited(server, tmp_path):
    content = remux(server.video, tmp_path / "live.mkv", cluster_time_limit="100")
    first, second, third = (server("POST", "/v1/streams") for _ in range(3))
    assert (third.status_code, third.headers["Retry-After"]) == (429, "5")
    path, other = (f"/v1/streams/{each.json()['id']}" for each in (first, second))
    assert server("POST", other + "?whole=true", data=b"not a video").status_code == 422
    assert server("DELETE", other).status_code == 404
    half = len(content) // 2
    answers = [
        server("POST", path, data=content[:half]),
        server("POST", path, data=content[half:]),
        server("DELETE", path),
    ]
    actions = [[each["action"] for each in answer.json()["actions"]] for answer in answers]
    assert all(actions)
    assert [(each["verb"], each["noun"]) for own in actions for each in own] == SCRIPT


def test_the_page_in_a_browser(server, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import expect, sync_playwright

    video = shutil.copy(server.video, tmp_path / "<img src=x onerror=alert(1)>.mp4")
    with sync_playwright() as playwright:
        page, seen = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: seen.append(request.url))
        page.on("pageerror", lambda error: seen.append(str(error)))
        page.goto(server.url)
        expect(page.locator("#pipeline")).to_have_text("served:1")
        page.set_input_files("#file", video)
        expect(page.locator("#actions .name")).to_have_text(
            [" ".join(each) for each in SCRIPT], timeout=60_000
        )
        expect(page.locator("#invitation")).to_have_text(video.name)
        for row in (2, 1):
            page.locator("#actions button").nth(row).click()
            expect(page.locator("#futures li:first-child span")).to_have_text(
                [" ".join(each) for each in SCRIPT[row + 1 : row + 5]]
            )
            assert page.locator("video").evaluate("video => video.currentTime") == pytest.approx(
                row, abs=0.3
            )
        with page.expect_download() as download:
            page.click("#download")
        assert [row["noun"] for row in read_csv(download.value.path())] == [
            noun for _, noun in SCRIPT
        ]
        page.goto(server.url + "/docs")
        expect(page.get_by_text("/v1/forecast")).to_be_visible()
    assert [
        each for each in seen if not each.removeprefix("blob:").startswith((server.url, "data:"))
    ] == []


def test_no_request_fails_through_changes_of_version_and_a_killed_replica(server):
    def ask_until(is_done):
        statuses = set()
        while not is_done():
            statuses.add(server("POST", "/v1/forecast", json=PAST).status_code)
            time.sleep(0.2)
        return statuses

    def serving():
        return server("GET", "/health").json()["pipeline"]

    def replicas(part):
        titles = {
            each: "".join(
                each.as_dict(["cmdline"])["cmdline"] or ()
            )  # One that has ended has none.
            for each in server.process.children(recursive=True)
            if each.is_running()
        }
        return [
            each
            for each, title in titles.items()
            if title.startswith("ray::Serve") and part in title
        ]

    def change():
        broken = command("deploy", "served:3")
        assert (broken.returncode, serving()) == (2, "served:1")
        assert "served:3 did not load" in broken.stderr
        assert "Serving served:2" in command("deploy", "served:2").stdout
        assert serving() == "served:2"
        assert json.loads(command("rollback", "served", "--json").stdout)["pipeline"] == "served:1"
        for replica in replicas("Forecasting"):
            replica.kill()
        assert server("POST", "/v1/forecast", json=PAST).status_code == 200

    with ThreadPoolExecutor(1) as pool:
        changing = pool.submit(change)
        assert ask_until(changing.done) == {200}
        changing.result()


def test_a_token_given_with_a_new_version_is_required_from_then_on(server):
    deployed = command("deploy", "served:1", env=os.environ | {"EGOCAST_TOKEN": "secret"})
    assert "Bearer $EGOCAST_TOKEN" in deployed.stdout
    headers = [{}, {"Authorization": "Bearer secret"}]
    answers = [server("POST", "/v1/forecast", json=PAST, headers=each) for each in headers]
    assert [each.status_code for each in answers] == [401, 200]


def test_it_stays_on_loopback_and_stop_leaves_nothing_behind(server):
    processes = [server.process, *server.process.children(recursive=True)]
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            addresses |= {
                own.ip
                for each in process.net_connections()
                for own in (each.laddr, each.raddr)
                if own
            }
    assert {address.removeprefix("::ffff:") for address in addresses} - {"::1"} == {"127.0.0.1"}
    assert command("stop", "served").returncode == server.process.wait(60) == 0
    alive = psutil.wait_procs(processes, timeout=5)[1]
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
    with pytest.raises(egocast.EgocastError, match="not being served"):
        egocast.status("served")
