"""Running jobs and sweeps."""

import gc
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import egocast
from egocast.cli.common import AsJSON, Inline, JobArgument, Overrides, answer, app
from egocast.cli.display import console, show_lines, show_prediction, show_run, show_sweep

if TYPE_CHECKING:
    from egocast.api.checking import CheckResult
    from egocast.api.demonstration import DemoResult
    from egocast.api.exporting import ExportResult


@app.command()
def demo(*, inline: Inline = False, as_json: AsJSON = False) -> None:
    """Train on a small synthetic dataset, then predict."""
    answer(lambda: egocast.demo(inline=inline), _show_demo, as_json=as_json)


@app.command()
def check(job: JobArgument, overrides: Overrides = None, *, as_json: AsJSON = False) -> None:
    """Check a job and print its plan, running nothing."""
    gc.disable()  # It ends before any garbage could matter.
    answer(lambda: egocast.check(job, overrides or ()), _show_check, as_json=as_json)


@app.command()
def run(
    job: JobArgument,
    overrides: Overrides = None,
    *,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Run a job, reusing the stages that have been run before."""
    answer(lambda: egocast.run(job, overrides or (), inline=inline), show_run, as_json=as_json)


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
    answer(lambda: egocast.sweep(space, overrides or ()), show_sweep, as_json=as_json)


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
        _show_export,
        as_json=as_json,
    )


def _show_check(result: "CheckResult") -> None:
    show_lines(result.summary, *result.notes)
    show_lines(
        *(
            f"  {stage.name:<18} {'reused' if stage.reused else 'will run'}"
            for stage in result.stages
        )
    )


def _show_export(result: "ExportResult") -> None:
    show_lines(f"Wrote {result.entries:,} entries to {result.path}")
    if levels := [
        f"--{name.replace('_', '-')} {level}" for name, level in result.supervision.items()
    ]:
        show_lines(f"It declares the supervision {' '.join(levels)}; check that against the rules.")


def _show_demo(result: "DemoResult") -> None:
    show_run(result.run)
    show_prediction(result.prediction)
    command = "egocast" if shutil.which("egocast") else shlex.quote(sys.argv[0])
    settings = shlex.join(f"{key}={value}" for key, value in result.settings.items())
    video = shlex.quote(str(result.video))
    show_lines(
        "", "The data was synthetic: these figures show that egocast works, not how accurate it is."
    )
    console.print("\nWhat to type next", style="bold")
    show_lines(
        f"  {command} deploy demo",
        f"  {command} ui",
        f"  {command} predict demo {video}",
        f"  {command} run pipeline {settings} rescoring.weight=0.2",
        f"  {command} run pipeline dataset.path=YOUR_FOLDER",
    )
