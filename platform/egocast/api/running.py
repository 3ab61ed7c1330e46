"""Running a job."""

from pathlib import Path

from egocast.api.checking import plan_job
from egocast.api.progress import status_console
from egocast.api.results import RunResult
from egocast.planning.job_files import Overrides


def run(
    job: str | Path, overrides: Overrides = (), *, inline: bool = False, quiet: bool = False
) -> RunResult:
    """Run a job file or a shipped job, reusing every stage that has been run before.

    `overrides` is a mapping such as `{"mtcn.window": 5}`, or strings such as `"mtcn.window=5"`.
    With `inline` the stages run in this process instead of on Ray.
    """
    plan = plan_job(job, overrides)

    from egocast.api.execution import execute_alone  # Slow to import, so mistakes come first.

    return execute_alone(plan, status_console(quiet=quiet), inline=inline)
