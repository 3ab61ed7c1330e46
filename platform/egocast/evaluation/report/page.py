"""Filling in a page."""

from pathlib import Path

import jinja2

from egocast.evaluation.tables import duration, figure


def write_page(path: Path, page: str, **values: object) -> None:
    text = PAGES.get_template(page).render(values)
    path.write_text(text, encoding="utf-8", errors="replace")  # A file's name may be no Unicode.


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes > 59 else f"{minutes}:{rest:02}"
    )


PAGES = jinja2.Environment(
    loader=jinja2.PackageLoader("egocast.evaluation.report", "pages"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
PAGES.filters |= {
    "clock": _clock,
    "duration": duration,
    "count": "{:,}".format,
    "figure": figure,
    "percent": "{:.0%}".format,
    "place": "{:.2%}".format,
}
