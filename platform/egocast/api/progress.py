"""Progress on standard error: a live bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from egocast.core.progress import Report, Update

SECONDS_BETWEEN_LINES = 20
NAME_WIDTH = 18


def status_console(*, quiet: bool) -> Console:
    return Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


@contextmanager
def progress_bar(console: Console, title: str) -> Iterator[Report]:
    bar = Progress(
        TextColumn(f"  {{task.description:<{NAME_WIDTH}}}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("left"),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=120,
        disable=not console.is_interactive,
    )
    task_id = bar.add_task(title, total=None)
    last_line = time.monotonic()

    def report(update: Update) -> None:
        nonlocal last_line
        if update.total is not None:  # Work that is taken up again says its total again.
            bar.reset(task_id, total=update.total)
        if update.advance:  # The pace is measured from the first advance, after any start-up.
            bar.advance(task_id, update.advance)
        if update.event:
            console.print(f"  {title:<{NAME_WIDTH}} {update.event}", style="yellow")
        (task,) = bar.tasks
        is_due = time.monotonic() - last_line > SECONDS_BETWEEN_LINES
        if is_due and task.time_remaining and not console.is_interactive:
            left = timedelta(seconds=round(task.time_remaining))
            console.print(f"  {title:<{NAME_WIDTH}} {task.percentage:.0f}%, {left} left")
            last_line = time.monotonic()

    with bar:
        yield report
