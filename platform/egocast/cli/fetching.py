"""Downloading a job's models beforehand."""

from typing import TYPE_CHECKING, Annotated

import typer

import egocast
from egocast.cli.common import AsJSON, Overrides, answer, app
from egocast.cli.display import console

if TYPE_CHECKING:
    from egocast.api.fetching import FetchResult


@app.command()
def fetch(
    job: Annotated[
        str, typer.Argument(metavar="JOB", help="A job or a sweep: a YAML file, or a shipped one.")
    ],
    overrides: Overrides = None,
    *,
    as_json: AsJSON = False,
) -> None:
    """Download a job's models, so that it can run offline."""
    answer(lambda: egocast.fetch(job, overrides or ()), _show, as_json=as_json)


def _show(result: "FetchResult") -> None:
    for model in result.models:
        console.print(f"{model.name} is in {model.folder}", soft_wrap=True)
    if not result.models:
        console.print("This job uses no pretrained model.")
