"""Scoring predictions made elsewhere, and registered pipelines."""

from functools import partial
from typing import Annotated

import typer

import egocast
from egocast.cli import display
from egocast.cli.common import AsJSON, Inline, Overrides, PipelineArgument, answer, app


@app.command()
def score(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Recognitions (CSV) or forecasts (JSON Lines).")
    ],
    overrides: Overrides = None,
    *,
    job: Annotated[
        str | None, typer.Option(metavar="JOB", help="Take the dataset and protocol from a job.")
    ] = None,
    as_json: AsJSON = False,
) -> None:
    """Score recognitions or forecasts that were made elsewhere."""
    work = partial(egocast.score, file, overrides or (), job=job)
    answer(work, display.show_run, as_json=as_json)


@app.command()
def evaluate(
    name: PipelineArgument,
    overrides: Overrides = None,
    *,
    inline: Inline = False,
    as_json: AsJSON = False,
) -> None:
    """Score a registered pipeline on another dataset, or again on its own."""
    work = partial(egocast.evaluate, name, overrides or (), inline=inline)
    answer(work, display.show_run, as_json=as_json)
