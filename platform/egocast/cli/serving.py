"""Deploying a pipeline, and looking after the deployment."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

import egocast
from egocast.cli.common import AsJSON, answer, app, print_json
from egocast.cli.display import show_lines

if TYPE_CHECKING:
    from egocast.api.deploying import Deployment
    from egocast.serving.deployment import Status

ServedArgument = Annotated[str, typer.Argument(metavar="NAME", help="A deployed pipeline.")]


@dataclass(frozen=True)
class _Stopped:
    stopped: str


@app.command()
def deploy(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="NAME for its best, NAME:VERSION, a run or a sweep."),
    ],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Such as max_streams=4.")
    ] = None,
    *,
    metric: Annotated[str | None, typer.Option(help="What best means.")] = None,
    host: Annotated[str | None, typer.Option(help="Any but 127.0.0.1 needs a token.")] = None,
    port: Annotated[int | None, typer.Option(help="8000 unless given.")] = None,
    as_json: AsJSON = False,
) -> None:
    """Serve a pipeline over HTTP, or change the version that is being served."""
    stdout = sys.stdout

    def show(deployed: "Deployment") -> None:
        with redirect_stdout(stdout):
            (print_json if as_json else _show_deployment)(deployed)

    with redirect_stdout(sys.stderr):  # Ray prints its own warnings.
        egocast.deploy(name, overrides or (), metric=metric, host=host, port=port, ready=show)


@app.command()
def status(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Show what a deployment serves."""
    answer(lambda: egocast.status(name), _show_status, as_json=as_json)


@app.command()
def rollback(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Return a deployment to the version that it served before."""
    answer(lambda: egocast.rollback(name), _show_status, as_json=as_json)


@app.command()
def stop(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Stop a deployment."""

    def work() -> _Stopped:
        egocast.stop(name)
        return _Stopped(name)

    answer(work, lambda _: show_lines(f"{name} is no longer served."), as_json=as_json)


def _show_deployment(deployed: "Deployment") -> None:
    show_lines(f"Serving {deployed.pipeline} at {deployed.url}")
    if deployed.token:
        show_lines(f"Its token, which is shown only now, is {deployed.token}")
    show_lines("", f"  {deployed.curl}", "")
    show_lines(
        "Open that address to try a video." + " Ctrl-C stops it." * deployed.is_in_foreground
    )


def _show_status(status: "Status") -> None:
    show_lines(f"Serving {status.pipeline} at {status.url}")
    show_lines(*(f"  {part:<12} {count} running" for part, count in status.replicas.items()))
    if status.earlier:
        show_lines(f"A rollback returns to version {status.earlier[0]}.")
