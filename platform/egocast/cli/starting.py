"""Starting a dataset."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

import egocast
from egocast.cli.common import AsJSON, answer, app

if TYPE_CHECKING:
    from egocast.api.starting import InitResult


@app.command()
def init(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder with your videos.")],
    *,
    as_json: AsJSON = False,
) -> None:
    """Write a starter job, and a segment table to fill in."""
    answer(lambda: egocast.init(folder), _show, as_json=as_json)


def _show(result: "InitResult") -> None:
    for path in (result.job, result.table):
        print(f"{'Kept' if path in result.kept else 'Wrote'} {path}")
    if count := len(result.videos):
        print(f"Found {count:,} video{'s' * (count != 1)}.")
    else:
        print(f"Found no videos; put them in {result.job.parent / 'videos'}.")
    print(
        "\nGive the table a row for each action, such as  monday.mp4,1:02.5,1:06,wash,cup\n"
        "With split left empty, whole videos are held out for scoring. Then:\n"
    )
    for command in ("check", "run"):
        print(f"  egocast {command} {shlex.quote(str(result.job))}")
