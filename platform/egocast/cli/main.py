"""The `egocast` command."""

import dataclasses
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer

import egocast
from egocast.cli import display
from egocast.core.errors import Problems

Result = TypeVar("Result")
BYTES_PER_PIECE = 2**16

PipelineArgument = Annotated[
    str, typer.Argument(metavar="NAME", help="A registered pipeline: NAME or NAME:VERSION.")
]
ServedArgument = Annotated[str, typer.Argument(metavar="NAME", help="A deployed pipeline.")]
JobArgument = Annotated[
    str, typer.Argument(metavar="JOB", help="A YAML file, or the name of a shipped job.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as dataset.path=FOLDER."),
]
Inline = Annotated[bool, typer.Option("--inline", help="Run in this process instead of on Ray.")]
AsJSON = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]

app = typer.Typer(
    help="Learn from first-person video what the wearer did, and what they will do next.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def demo(*, inline: Inline = False, as_json: AsJSON = False) -> None:
    """Train on a small synthetic dataset, then predict."""
    _answer(lambda: egocast.demo(inline=inline), display.show_demo, as_json=as_json)


@app.command()
def check(job: JobArgument, overrides: Overrides = None, *, as_json: AsJSON = False) -> None:
    """Check a job and print its plan, running nothing."""
    _answer(lambda: egocast.check(job, overrides or ()), display.show_check, as_json=as_json)


@app.command()
def run(
    job: JobArgument,
    overrides: Overrides = None,
    *,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Run a job, reusing the stages that have been run before."""
    _answer(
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
    _answer(lambda: egocast.sweep(space, overrides or ()), display.show_sweep, as_json=as_json)


@app.command()
def predict(
    name: PipelineArgument,
    video: Annotated[Path, typer.Argument(metavar="VIDEO", help="A video, or a folder of them.")],
    *,
    segments: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A CSV of start,stop to use as they are.")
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
    files: dict[str, Any] = {"output": output or (), "overwrite": overwrite}
    if not video.is_dir():
        work = partial(egocast.predict, name, video, segments, **files)
        _answer(work, display.show_prediction, as_json=as_json)
        return
    work_on_all = partial(
        egocast.predict_folder, name, video, segments, workers=workers, inline=inline, **files
    )
    problems = Problems()
    problems.messages += _answer(
        work_on_all, display.show_folder, as_json=as_json
    ).failures.values()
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
    show = _print_json if as_json else display.show_live_action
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
    answer = sys.stdout

    def show(deployed: Any) -> None:
        with redirect_stdout(answer):
            (_print_json if as_json else display.show_deployment)(deployed)

    with redirect_stdout(sys.stderr):  # Ray prints its own warnings.
        egocast.deploy(name, overrides or (), metric=metric, host=host, port=port, ready=show)


@app.command()
def status(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Show what a deployment serves."""
    _answer(lambda: egocast.status(name), display.show_status, as_json=as_json)


@app.command()
def rollback(name: ServedArgument, *, as_json: AsJSON = False) -> None:
    """Return a deployment to the version that it served before."""
    _answer(lambda: egocast.rollback(name), display.show_status, as_json=as_json)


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
    _answer(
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


def _answer(work: Callable[[], Result], show: Callable[[Result], None], *, as_json: bool) -> Result:
    with redirect_stdout(sys.stderr):  # Whatever a library prints is not the answer.
        result = work()
    (_print_json if as_json else show)(result)
    return result


def _print_json(result: Any) -> None:
    print(json.dumps(dataclasses.asdict(result), default=str), flush=True)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may be in any script.
    try:
        app(prog_name="egocast")
    except egocast.EgocastError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
