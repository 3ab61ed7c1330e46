"""A sweep's report: one HTML page with the metric plotted against each setting."""

import base64
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from egocast.evaluation.report import render
from egocast.sweeps.space import Range, Space
from egocast.sweeps.trials import Trial, table


def write_sweep_report(
    path: Path, name: str, space: Space, trials: Sequence[Trial], notes: Sequence[str]
) -> None:
    finished = [trial for trial in trials if trial.status == "finished"]
    keys = [*space.vary, *([None] if space.variants else [])]
    plots = {key or "variant": _plot(space, key, finished) for key in keys}
    header, *rows = table(trials, space.metric)
    render(path, "sweep.html", name=name, notes=notes, header=header, rows=rows, plots=plots)


def _plot(space: Space, key: str | None, trials: Sequence[Trial]) -> str:
    """Return the address of a picture. Without a setting, it is of the variants."""
    values = [trial.settings[key] if key else trial.name.partition(", ")[0] for trial in trials]
    are_numbers = all(type(value) in (int, float) for value in values)
    figure = Figure(figsize=(4.6, 3.2), layout="constrained")
    axes = figure.subplots()
    is_only_one = len(space.vary) == 1 and not space.variants
    points = [
        (value if are_numbers else str(value).replace("$", r"\$"), trial.score, trial.spread or 0)
        for value, trial in zip(values, trials, strict=True)
    ]
    across, up, spread = zip(*(sorted(points) if are_numbers else points), strict=True)
    axes.errorbar(across, up, spread, fmt="o-" if are_numbers and is_only_one else "o", capsize=3)
    axes.set(xlabel=key, ylabel=space.metric)
    axes.spines[["top", "right"]].set_visible(False)
    if isinstance(own := space.vary.get(key or ""), Range) and own.log:
        axes.set_xscale("log")
    if not are_numbers:
        figure.autofmt_xdate(rotation=25)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # Of scripts that the font lacks.
        figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()
