"""Starting work again when its workers have died."""

import time
from collections.abc import Callable

from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update
from egocast.stages.executor import Result

MOST_FAILURES = 3
# A failure after this long is bad luck, and not the same fault again.
STEADY_SECONDS = 600


class WorkersLostError(Exception):
    """A worker or its node has gone, and another attempt may succeed."""


def with_new_workers(attempt: Callable[[], Result], report: Report) -> Result:
    failures = 0
    while True:
        started = time.monotonic()
        try:
            return attempt()
        except WorkersLostError as error:
            failures = 1 + failures * (time.monotonic() - started < STEADY_SECONDS)
            if failures > MOST_FAILURES:
                cause = str(error.__cause__).strip().partition("\n")[0]
                raise EgocastError(
                    f"Workers died {failures} times in a row, perhaps for lack of memory: {cause}"
                ) from error
            report(Update(event="A worker was lost, and another takes its place."))
