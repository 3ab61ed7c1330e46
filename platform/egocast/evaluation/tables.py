"""Metrics laid out for people: a column each for verb, noun and action."""

from collections.abc import Mapping

PARTS = ("verb", "noun", "action")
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


def metric_rows(metrics: Mapping[str, float]) -> dict[str, list[str]]:
    """Put `baseline/repeat/verb_ed` in the row `baseline repeat, edit distance`, and so on."""
    rows: dict[str, list[str]] = {}
    for name, value in metrics.items():
        group, _, leaf = name.rpartition("/")
        part, _, measure = leaf.partition("_")
        if part not in PARTS:
            part, measure = "verb" if part == "map" else "action", leaf
        if measure == "damerau" or "_at_" in measure:  # They would only repeat another row.
            continue
        title = f"{group.replace('/', ' ')}, {MEASURES.get(measure, measure)}".replace("_", " ")
        rows.setdefault(title, [""] * len(PARTS))[PARTS.index(part)] = f"{value:.3f}"
    return rows


def is_minimized(metric: str) -> bool:
    return metric.endswith(("_ed", "_damerau", "/repaired"))
