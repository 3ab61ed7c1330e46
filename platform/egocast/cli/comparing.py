"""Listing and comparing runs."""

from collections.abc import Sequence
from functools import partial
from statistics import mode
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table
from rich.text import Text

import egocast
from egocast.cli.common import AsJSON, answer, app
from egocast.cli.display import console
from egocast.core.errors import some
from egocast.evaluation.tables import HEADLINES, duration, figure, is_minimized, repeats_another

if TYPE_CHECKING:
    from egocast.api.comparing import RunsResult
    from egocast.runtime.history import RecordedRun

MOST_SIDE_BY_SIDE, ID_LENGTH = 4, 8


@app.command()
def runs(
    references: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Names, or ids or their beginnings, to compare."),
    ] = None,
    *,
    limit: Annotated[int, typer.Option(help="The most runs in all, or of each name.")] = 20,
    as_json: AsJSON = False,
) -> None:
    """List runs or compare some, with only the settings that differ."""
    show = partial(_show, are_named=bool(references))
    answer(lambda: egocast.runs(references or (), limit=limit), show, as_json=as_json)


@app.command()
def ui(
    *, port: int = 5000, browser: Annotated[bool, typer.Option(help="Open a browser.")] = True
) -> None:
    """Open MLflow."""
    egocast.ui(port=port, browser=browser)


def _show(result: "RunsResult", *, are_named: bool) -> None:
    if not result.runs:
        console.print("There are no runs yet; `egocast demo` makes one.")
    elif are_named and len(result.runs) <= MOST_SIDE_BY_SIDE:
        console.print(_side_by_side(result.runs))
    else:
        _list(result.runs)


def _list(runs: Sequence["RecordedRun"]) -> None:
    """Beneath each run are the settings in which it departs from most of the others."""
    usual = {
        key: mode(run.settings[key] for run in reversed(runs) if key in run.settings)
        for key in {key for run in runs for key in run.settings}
    }
    for run in runs:
        facts = (_started(run), _outcome(run), run.pipeline or run.name)
        console.print(run.run_id[:ID_LENGTH], *facts, sep="  ", style="bold", soft_wrap=True)
        scores = [
            f"{title} {figure(run.metrics[name])}"
            for name, title in HEADLINES.items()
            if name in run.metrics
        ]
        own = [
            f"{key}={value}"
            for key, value in run.settings.items()
            if key != "name" and value != usual[key]
        ]
        for line in filter(None, (", ".join(scores), some(own, 6))):
            console.print(f"{'':{ID_LENGTH}}  {line}", soft_wrap=True)


def _side_by_side(runs: Sequence["RecordedRun"]) -> Table:
    """The best of each metric is bold."""
    ids = (Column(run.run_id[:ID_LENGTH], overflow="fold") for run in runs)
    table = Table(Column(no_wrap=True), *ids, box=None)
    table.add_row("started", *map(_started, runs))
    table.add_row("outcome", *map(_outcome, runs))
    table.add_row("name", *(run.pipeline or run.name for run in runs))
    for title, digests in (
        ("data", [run.data for run in runs]),
        ("code", [run.code for run in runs]),
    ):
        if len(set(digests) - {None}) > 1:
            table.add_row(title, *((digest or "")[:ID_LENGTH] for digest in digests))
    for key in sorted({key for run in runs for key in run.settings} - {"name"}):
        table.add_row(key, *(run.settings.get(key, "") for run in runs))
    table.add_row()
    for name in sorted({name for run in runs for name in run.metrics if _is_shown(name)}):
        values = [run.metrics.get(name) for run in runs]
        known = {value for value in values if value is not None}
        best = (min if is_minimized(name) else max)(known) if len(known) > 1 else None
        cells = (
            Text() if own is None else Text(f"{own:.4f}", "bold" if own == best else "")
            for own in values
        )
        table.add_row(name, *cells)
    return table


def _is_shown(metric: str) -> bool:
    return not metric.startswith(
        ("baseline/", "seconds", "forecast/overlap")
    ) and not repeats_another(metric)


def _started(run: "RecordedRun") -> str:
    return f"{run.started.astimezone():%Y-%m-%d %H:%M}"


def _outcome(run: "RecordedRun") -> str:
    return run.status if run.seconds is None else f"{run.status} in {duration(run.seconds)}"
