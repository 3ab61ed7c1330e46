"""A run's report: one HTML page that loads nothing."""

from collections.abc import Mapping
from pathlib import Path

import jinja2

from egocast.evaluation.tables import metric_rows


def write_report(
    path: Path, *, name: str, metrics: Mapping[str, float], settings: Mapping[str, object]
) -> None:
    render(path, "run.html", name=name, rows=metric_rows(metrics), settings=settings)


def render(path: Path, page: str, **values: object) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("egocast.evaluation", "pages"), autoescape=True
    )
    path.write_text(pages.get_template(page).render(values), encoding="utf-8")
