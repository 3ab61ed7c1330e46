"""A run's report: one HTML page that loads nothing."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from egocast.evaluation.tables import metric_rows


def write_report(
    path: Path, *, name: str, metrics: Mapping[str, float], settings: Mapping[str, object]
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("egocast.evaluation", ""), autoescape=True
    )
    page = environment.get_template("report.html").render(
        name=name, rows=metric_rows(metrics), settings=settings
    )
    path.write_text(page, encoding="utf-8")
