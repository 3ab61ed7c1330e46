"""What starts Ray or a server: the HTTP endpoints, sweeps, MLflow's page and the demo."""

import time
from contextlib import ExitStack

import egocast
from benchmarks.speed.processes import command, home, server
from benchmarks.speed.workspaces import workspaces
from tests.makers import ROUTINE


def endpoints(bench, ask, sizes):
    def upload(path, own):
        return ask("POST", path, files={"video": (own.video.name, own.video.read_bytes())})

    def forecast(own):
        actions = [{"verb": verb, "noun": noun} for verb, noun in ROUTINE * 2 * own.scale]
        return ask("POST", "/v1/forecast", json={"actions": actions})

    def job(own):
        path = upload("/v1/jobs", own).headers["Location"]
        while ask("GET", path).json()["status"] == "running":
            time.sleep(0.05)
        ask("GET", f"{path}/segments.csv")
        ask("DELETE", path)

    def stream(own):
        path = f"/v1/streams/{ask('POST', '/v1/streams').json()['id']}"
        ask("POST", f"{path}?whole=true", data=own.video.read_bytes())
        ask("DELETE", path)

    for path in ("/", "/docs", "/health", "/metrics"):
        yield bench.growth(f"`GET {path}`", lambda _, path=path: ask("GET", path))
    yield bench.growth("`POST /v1/forecast`", forecast, sizes)
    yield bench.growth("`POST /v1/predict`", lambda own: upload("/v1/predict", own), sizes)
    yield bench.growth("`/v1/jobs`: start, follow, read the table, delete", job, sizes)
    yield bench.growth("`/v1/streams`: open, feed, close", stream, sizes)


def rows(bench):
    sizes = workspaces(bench)
    name = sizes[0].name
    with home(bench.folder / "home"), ExitStack() as servers:
        for more in ({"forecaster.kind": "last"}, {}):
            egocast.run("pipeline", sizes[0].settings | more, inline=True, quiet=True)
        asks = []

        def start(*arguments):
            asks.append(servers.enter_context(server(*arguments)))

        yield bench.growth(
            "`egocast deploy`, until it serves", lambda _: start("deploy", f"{name}:2")
        )
        yield from endpoints(bench, asks[0], sizes)
        yield bench.growth("`egocast.status`", lambda _: egocast.status(name))
        yield bench.growth("`egocast status`", lambda _: command("status", name))
        yield bench.growth(
            "`egocast.deploy`, of another version",
            lambda _: egocast.deploy(f"{name}:1", quiet=True),
        )
        yield bench.growth("`egocast rollback`", lambda _: command("rollback", name))
        egocast.deploy(f"{name}:1", quiet=True)
        yield bench.growth("`egocast.rollback`", lambda _: egocast.rollback(name))
        yield bench.growth("`egocast stop`", lambda _: command("stop", name))
        start("deploy", name)
        yield bench.growth("`egocast.stop`", lambda _: egocast.stop(name))
        yield bench.growth("`egocast ui`, until it serves", lambda _: start("ui", "--no-browser"))
        servers.close()
        with home(bench.folder / "sweeps"):
            yield bench.growth(
                "`egocast.sweep`, of `lm-weight`",
                lambda own: egocast.sweep("lm-weight", own.epic_settings, quiet=True),
                sizes,
            )
        yield bench.growth(
            "`egocast sweep lm-weight`",
            lambda own: command("sweep", "lm-weight", own.epic_settings),
            sizes,
        )
        if not bench.quick:
            yield bench.growth("`egocast demo`", lambda _: command("demo"))
            yield bench.growth("`egocast.demo`, again", lambda _: egocast.demo(quiet=True))
