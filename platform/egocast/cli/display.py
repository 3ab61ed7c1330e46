"""Results as a person reads them in a terminal."""

from __future__ import annotations

import shlex
import shutil
import sys
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

from egocast.evaluation.tables import PARTS, metric_rows

if TYPE_CHECKING:
    from egocast.api.checking import CheckResult
    from egocast.api.demonstration import DemoResult
    from egocast.api.deploying import Deployment
    from egocast.api.exporting import ExportResult
    from egocast.api.predicting import FolderPrediction
    from egocast.api.results import RunResult, SweepResult
    from egocast.pipeline.prediction import LiveAction, Prediction
    from egocast.serving.deployment import Status

# Labels are users' text, never markup.
console = Console(markup=False, highlight=False, emoji=False)


def show_check(result: CheckResult) -> None:
    show_lines(result.summary, *result.notes)
    show_lines(
        *(
            f"  {stage.name:<18} {'reused' if stage.reused else 'will run'}"
            for stage in result.stages
        )
    )


def show_run(result: RunResult) -> None:
    if result.metrics:
        table = Table("", *(Column(part, justify="right") for part in PARTS), box=None)
        for title, cells in metric_rows(result.metrics).items():
            table.add_row(title, *cells, style="dim" if title.startswith("baseline") else None)
        console.print("", table, "")
    main = ("features", "recognitions", "detections", "forecasts", "report")
    show_lines(*(f"{name:<13} {result.outputs[name]}" for name in main if name in result.outputs))
    show_lines(f"{'run':<13} {result.run_id}")
    if result.pipeline:
        show_lines(f"{'registered as':<13} {result.pipeline}")


def show_sweep(result: SweepResult) -> None:
    from egocast.sweeps.trials import table

    header, *rows = table(result.trials, result.metric)
    trials = Table(*header, box=None)
    for trial, row in zip(result.trials, rows, strict=True):
        trials.add_row(*row, style="bold" if trial is result.best else None)
    console.print("", trials, "")
    show_lines(*result.notes, "")
    show_lines(*(f"{name:<13} {path}" for name, path in result.outputs.items()))
    show_lines(f"{'sweep':<13} {result.run_id}")
    if result.reported.pipeline:
        show_lines(f"{'registered as':<13} {result.reported.pipeline}")


def show_prediction(prediction: Prediction) -> None:
    if not prediction.actions:
        show_lines("There is no action, so there is nothing to forecast from.")
        return
    times = (Column(name, justify="right") for name in ("start", "stop"))
    timeline = Table(*times, "action", "score", box=None)
    for action in prediction.actions:
        timeline.add_row(
            _clock(action.start), _clock(action.stop), str(action), f"{action.score:.2f}"
        )
    futures = Table(box=None, show_header=False)
    for number, future in enumerate(prediction.futures, start=1):
        futures.add_row(f"{number}.", " > ".join(map(str, future)))
    for title, table in (("What happened", timeline), ("What may happen next", futures)):
        console.print(f"\n{title}", style="bold")
        console.print(table)


def show_folder(result: FolderPrediction) -> None:
    for video, prediction in result.videos.items():
        console.print(f"\n{video}", style="bold underline")
        show_prediction(prediction)


def show_live_action(ended: LiveAction) -> None:
    action, following = ended.action, " > ".join(map(str, ended.futures[0][:3]))
    show_lines(
        f"{_clock(action.start)}  {_clock(action.stop)}  {action}  {action.score:.2f}  "
        f"next: {following}"
    )


def show_deployment(deployed: Deployment) -> None:
    show_lines(f"Serving {deployed.pipeline} at {deployed.url}")
    if deployed.token:
        show_lines(f"Its token, which is shown only now, is {deployed.token}")
    show_lines("", f"  {deployed.curl}", "")
    show_lines(
        "Open that address to try a video." + " Ctrl-C stops it." * deployed.is_in_foreground
    )


def show_status(status: Status) -> None:
    show_lines(f"Serving {status.pipeline} at {status.url}")
    show_lines(*(f"  {part:<12} {count} running" for part, count in status.replicas.items()))
    if status.earlier:
        show_lines(f"A rollback returns to version {status.earlier[0]}.")


def show_export(result: ExportResult) -> None:
    show_lines(f"Wrote {result.entries:,} entries to {result.path}")
    if levels := [
        f"--{name.replace('_', '-')} {level}" for name, level in result.supervision.items()
    ]:
        show_lines(f"It declares the supervision {' '.join(levels)}; check that against the rules.")


def show_demo(result: DemoResult) -> None:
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


def show_lines(*lines: str) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def _clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
