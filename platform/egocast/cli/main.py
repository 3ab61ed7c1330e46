"""The `egocast` command."""

import dataclasses
import io
import json
import signal
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import egocast
from egocast.cli import display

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
def predict(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A registered pipeline: NAME or NAME:VERSION.")
    ],
    video: Annotated[Path, typer.Argument(metavar="VIDEO")],
    *,
    segments: Annotated[
        Path, typer.Option(metavar="TABLE", help="A CSV with the columns start and stop.")
    ],
    as_json: AsJSON = False,
) -> None:
    """Recognise a video's actions and forecast the next ones."""
    _answer(
        lambda: egocast.predict(name, video, segments), display.show_prediction, as_json=as_json
    )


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


def _answer(work: Callable[[], Any], show: Callable[[Any], None], *, as_json: bool) -> None:
    with redirect_stdout(sys.stderr):  # Whatever a library prints is not the answer.
        result = work()
    if as_json:
        print(json.dumps(dataclasses.asdict(result), default=str))
    else:
        show(result)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Labels may be in any script.
    try:
        app(prog_name="egocast")
    except egocast.EgocastError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
