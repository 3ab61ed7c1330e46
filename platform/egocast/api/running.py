"""Running a job."""

from collections.abc import Callable
from pathlib import Path

from egocast.api.checking import JobPlanner
from egocast.api.damage import around_damage, plan_as_far_as_possible
from egocast.api.progress import status_console
from egocast.api.readiness import require_ready
from egocast.api.results import RunResult
from egocast.planning.job_files import Overrides
from egocast.storage.failures import explaining_failures


@explaining_failures()
def run(
    job: str | Path,
    overrides: Overrides = (),
    *,
    inline: bool = False,
    quiet: bool = False,
    checked: Callable[[], None] = lambda: None,
) -> RunResult:
    """Run a job file or a shipped job, reusing every stage that has been run before.

    `overrides` is a mapping such as `{"mtcn.window": 5}`, or strings such as `"mtcn.window=5"`.
    With `inline` the stages run in this process instead of on Ray. `checked` is called once the
    job has passed every check, before any work starts.
    """

    def attempt() -> RunResult:
        plan = plan_as_far_as_possible(planner, job, overrides)
        require_ready(plan, on_cluster=planner.on_cluster)
        checked()
        from egocast.api.execution import execute_alone  # Slow to import, so mistakes come first.

        return execute_alone(plan, status_console(quiet=quiet), inline=inline)

    with JobPlanner(inline=inline) as planner:
        return around_damage(planner, attempt)
