"""Results as a person reads them in a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Column, Table

from egocast.evaluation.tables import PARTS, figure, metric_table

if TYPE_CHECKING:
    from egocast.api.results import RunResult, SweepResult
    from egocast.pipeline.prediction import Prediction

# Labels are users' text, never markup.
console = Console(markup=False, highlight=False, emoji=False)


def show_run(result: RunResult) -> None:
    if result.metrics:
        table = Table("", *(Column(part, justify="right") for part in PARTS), box=None)
        for title, row in metric_table(result.metrics).items():
            cells = (figure(row[part]) if part in row else "" for part in PARTS)
            table.add_row(title, *cells, style="dim" if title.startswith("baseline") else None)
        console.print("", table, "")
    if "forecast/action_ed" in result.metrics:
        console.print(
            "A lower edit distance is better. The report explains each row.\n", style="dim"
        )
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
        show_lines(
            "No action was found, so nothing is forecast. If there are some, give their times with "
            "--segments, or run the job again with a lower detection.threshold."
        )
        return
    times = (Column(name, justify="right") for name in ("start", "stop"))
    timeline = Table(*times, "action", "score", box=None)
    for action in prediction.actions:
        timeline.add_row(
            clock(action.start), clock(action.stop), str(action), f"{action.score:.2f}"
        )
    futures = Table(box=None, show_header=False)
    for number, future in enumerate(prediction.futures, start=1):
        futures.add_row(f"{number}.", " > ".join(map(str, future)))
    for title, table in (("What happened", timeline), ("What may happen next", futures)):
        console.print(f"\n{title}", style="bold")
        console.print(table)


def show_lines(*lines: str) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
