"""The `egocast` command."""

import gc
import os
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import egocast
from egocast.cli import clusters, comparing, display, fetching, scoring, starting  # noqa: F401
from egocast.cli.common import (
    AsJSON,
    Inline,
    JobArgument,
    Overrides,
    PipelineArgument,
    ServedArgument,
    answer,
    app,
    print_json,
    run_command,
)
from egocast.core.errors import Problems

BYTES_PER_PIECE = 2**16


@app.command()
def demo(*, inline: Inline = False, as_json: AsJSON = False) -> None:
    """Train on a small synthetic dataset, then predict."""
    answer(lambda: egocast.demo(inline=inline), display.show_demo, as_json=as_json)


@app.command()
def check(job: JobArgument, overrides: Overrides = None, *, as_json: AsJSON = False) -> None:
    """Check a job and print its plan, running nothing."""
    gc.disable()  # It ends before any garbage could matter.
    answer(lambda: egocast.check(job, overrides or ()), display.show_check, as_json=as_json)


@app.command()
def run(
    job: JobArgument,
    overrides: Overrides = None,
    *,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Run a job, reusing the stages that have been run before."""
    answer(
        lambda: egocast.run(job, overrides or (), inline=inline), display.show_run, as_json=as_json
    )


@app.command()
def sweep(
    space: Annotated[
        str, typer.Argument(metavar="SPACE", help="A YAML file, or the name of a shipped sweep.")
    ],
    overrides: Overrides = None,
    *,
    as_json: AsJSON = False,
) -> None:
    """Run a job with many settings, and report the best on other videos.

    sweep.KEY=VALUE changes the sweep itself, and vary.KEY=A,B what it tries.
    """
    answer(lambda: egocast.sweep(space, overrides or ()), display.show_sweep, as_json=as_json)


@app.command()
def predict(
    name: PipelineArgument,
    video: Annotated[str, typer.Argument(metavar="VIDEO", help="A video, or a folder of them.")],
    *,
    segments: Annotated[
        str | None, typer.Option(metavar="TABLE", help="A CSV of start,stop to use as they are.")
    ] = None,
    output: Annotated[
        list[str] | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write .json, .csv or .vtt; {video} names each."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an output.")] = False,
    workers: Annotated[int | None, typer.Option(help="Videos of a folder at once.")] = None,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Find a video's actions and forecast the next ones."""
    from egocast.api.predicting import is_folder

    files: dict[str, Any] = {"output": output or (), "overwrite": overwrite}
    if not is_folder(video):
        work = partial(egocast.predict, name, video, segments, **files)
        answer(work, display.show_prediction, as_json=as_json)
        return
    work_on_all = partial(
        egocast.predict_folder, name, video, segments, workers=workers, inline=inline, **files
    )
    problems = Problems()
    problems.messages += answer(work_on_all, display.show_folder, as_json=as_json).failures.values()
    problems.raise_if_any()


@app.command()
def stream(
    name: PipelineArgument,
    source: Annotated[
        typer.FileBinaryRead, typer.Argument(metavar="SOURCE", help="A file, or - for a pipe.")
    ],
    *,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line an action.")] = False,
) -> None:
    """Follow a video as it arrives, and print each action once it has ended."""
    show = print_json if as_json else display.show_live_action
    with egocast.stream(name) as live:
        while piece := os.read(source.fileno(), BYTES_PER_PIECE):
            for ended in live.feed(piece):
                show(ended)
        for ended in live.close():
            show(ended)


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

    def show(deployed: Any) -> None:
        with redirect_stdout(stdout):
            (print_json if as_json else display.show_deployment)(deployed)

    with redirect_stdout(sys.stderr):  # Ray prints its own warnings.
        egocast.deploy(name, overrides or (), metric=metric, host=host, port=port, ready=show)


@app.command()
def status(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Show what a deployment serves."""
    answer(lambda: egocast.status(name), display.show_status, as_json=as_json)


@app.command()
def rollback(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Return a deployment to the version that it served before."""
    answer(lambda: egocast.rollback(name), display.show_status, as_json=as_json)


@app.command()
def stop(name: ServedArgument) -> None:
    """Stop a deployment."""
    egocast.stop(name)


@app.command()
def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The id of a finished run.")],
    overrides: Overrides = None,
    *,
    format: Annotated[Literal["epic100", "ego4d"], typer.Option(help="The challenge.")],
    split: Annotated[Literal["test", "val"], typer.Option(help="The split to predict.")] = "test",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.")
    ] = None,
    sls_pt: Annotated[int, typer.Option(help="Declared level of pretraining.")] = 2,
    sls_tl: Annotated[int, typer.Option(help="Declared level of training labels.")] = 3,
    sls_td: Annotated[int | None, typer.Option(help="Declared level of training data.")] = None,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Write a challenge submission with a finished run's models."""
    answer(
        lambda: egocast.export(
            run,
            overrides or (),
            format=format,
            split=split,
            output=output,
            sls_pt=sls_pt,
            sls_tl=sls_tl,
            sls_td=sls_td,
            inline=inline,
        ),
        display.show_export,
        as_json=as_json,
    )


@app.command()
def ui(
    *, port: int = 5000, browser: Annotated[bool, typer.Option(help="Open a browser.")] = True
) -> None:
    """Open MLflow."""
    egocast.ui(port=port, browser=browser)


def main() -> None:
    run_command(partial(app, prog_name="egocast"))
