"""A run's metrics, grouped so that each stands beside its baselines."""

from collections.abc import Mapping
from typing import NamedTuple

from egocast.evaluation.tables import HEADLINES, is_minimized, metric_table

SUBSETS = {
    "unseen": "unseen participants",
    "tail": "tail classes",
    "apart": "verb and noun apart",
    "first": "first future alone",
    "detected": "detected segments",
}
SHARES = ("forecast/repaired", "forecast/overlap")


class Headline(NamedTuple):
    title: str
    value: float
    is_minimized: bool
    baseline: tuple[str, float] | None
    """The best one's name and figure."""


def headlines(metrics: Mapping[str, float]) -> list[Headline]:
    found = []
    for name in filter(metrics.__contains__, HEADLINES):
        rivals = [
            (other.split("/")[1], value)
            for other, value in metrics.items()
            if _baseline_measure(other) == name.partition("/")[2]
        ]
        choose = min if is_minimized(name) else max
        best = choose(rivals, key=lambda rival: rival[1], default=None)
        found.append(Headline(HEADLINES[name], metrics[name], is_minimized(name), best))
    return found


def score_tables(metrics: Mapping[str, float]) -> dict[str, dict[str, dict[str, float]]]:
    """Return a table for each task. A baseline joins the task that has its measure."""
    tables = {}
    for task in dict.fromkeys(name.partition("/")[0] for name in metrics):
        if task == "baseline":
            continue
        own = {
            name: value
            for name, value in metrics.items()
            if name not in SHARES
            and (name.startswith(f"{task}/") or f"{task}/{_baseline_measure(name)}" in metrics)
        }
        heading = task.replace("_", " ")
        if rows := metric_table(own):
            tables[heading] = {_shorten(title, heading): row for title, row in rows.items()}
    return tables


def _baseline_measure(name: str) -> str:
    return name.rpartition("/")[2] if name.startswith("baseline/") else ""


def _shorten(title: str, heading: str) -> str:
    subset, _, measure = title.removeprefix(heading).strip().partition(", ")
    return f"{measure}, {SUBSETS.get(subset, subset)}" if subset else measure
