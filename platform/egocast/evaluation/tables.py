"""Metrics laid out for people: a column each for verb, noun and action."""

from collections.abc import Mapping

PARTS = ("verb", "noun", "action")
HEADLINES = {
    "recognition/action_top1": "action top-1",
    "detection/action_map": "detection mAP",
    "forecast/action_ed": "forecast edit distance",
    "future_verbs/map_all": "future verbs mAP",
}
MEASURES = {
    "top1": "top-1",
    "top5": "top-5",
    "mean_class": "mean class accuracy",
    "ed": "edit distance",
    "map": "mAP",
    "f1": "F1",
    "map_all": "mAP",
    "map_freq": "mAP of frequent verbs",
    "map_rare": "mAP of rare verbs",
}


def metric_table(metrics: Mapping[str, float]) -> dict[str, dict[str, float]]:
    """Put `baseline/repeat/verb_ed` in the row `baseline repeat, edit distance`, and so on."""
    rows: dict[str, dict[str, float]] = {}
    for name, value in metrics.items():
        if repeats_another(name):
            continue
        group, _, leaf = name.rpartition("/")
        part, _, measure = leaf.partition("_")
        if part not in PARTS:
            part, measure = "verb" if part == "map" else "action", leaf
        title = f"{group.replace('/', ' ')}, {MEASURES.get(measure, measure)}".replace("_", " ")
        rows.setdefault(title, {})[part] = value
    return rows


def repeats_another(metric: str) -> bool:
    return metric.endswith("_damerau") or "_at_" in metric


def figure(value: float) -> str:
    """Two means of 0.1125 must not be told apart by their last bits."""
    return f"{round(value, 9):.3f}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def is_minimized(metric: str) -> bool:
    return metric.endswith(("_ed", "_damerau", "/repaired"))
