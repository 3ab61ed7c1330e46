"""A sweep's report: one HTML page with the metric plotted against each setting."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from egocast.evaluation.report.charts import Chart, Point, Rows
from egocast.evaluation.report.page import write_page
from egocast.sweeps.space import Range, Space
from egocast.sweeps.trials import Trial, table


def write_sweep_report(
    path: Path, name: str, space: Space, trials: Sequence[Trial], notes: Sequence[str]
) -> None:
    finished = [trial for trial in trials if trial.status == "finished"]
    best = (min if space.is_minimized else max)(trial.score for trial in finished)
    keys = [*space.vary, *([None] if space.variants else [])]
    header, *rows = table(trials, space.metric)
    write_page(
        path,
        "sweep.html",
        name=name,
        summary=f"{len(finished):,} of {len(trials):,} trials of {Path(space.job).stem} finished.",
        notes=notes,
        is_minimized=space.is_minimized,
        charts=[_chart(space, key, finished, best) for key in keys],
        header=header,
        trials=[
            (trial.status == "finished" and trial.score == best, row)
            for trial, row in zip(trials, rows, strict=True)
        ],
    )


def _chart(space: Space, key: str | None, trials: Sequence[Trial], best: float) -> Chart | Rows:
    """Without a setting, it is of the variants."""
    values: list[Any] = [trial.settings[key] if key else _variant(space, trial) for trial in trials]
    are_numbers = all(type(value) in (int, float) for value in values)
    names = list(dict.fromkeys(map(str, values)))
    points = [
        Point(
            value if are_numbers else names.index(str(value)),
            trial.score,
            trial.spread or 0,
            f"{trial.name}: {trial.score:.4f}",
            trial.score == best,
        )
        for value, trial in zip(values, trials, strict=True)
    ]
    if not (key and are_numbers):
        return Rows.of(points, key or "variant", names, space.metric)
    is_alone = len(space.vary) == 1 and not space.variants
    is_log = isinstance(own := space.vary[key], Range) and own.log
    return Chart.of(points, key, space.metric, is_line=is_alone, is_log=is_log)


def _variant(space: Space, trial: Trial) -> str:
    """A trial's name starts with its variant's, which may have commas of its own."""
    return max((name for name in space.variants if trial.name.startswith(name)), key=len)
