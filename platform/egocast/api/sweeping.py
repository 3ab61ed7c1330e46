"""Running a job with many settings, and choosing the best."""

from collections.abc import Callable
from pathlib import Path

from egocast.api.checking import JobPlanner
from egocast.api.damage import around_damage
from egocast.api.progress import status_console
from egocast.api.readiness import require_ready
from egocast.api.results import SweepResult
from egocast.core.errors import Problems
from egocast.planning.job_files import Overrides
from egocast.planning.splits import TooFewVideosError
from egocast.storage.failures import explaining_failures
from egocast.sweeps.planner import Planner
from egocast.sweeps.space_files import load_space


@explaining_failures()
def sweep(
    space: str | Path,
    overrides: Overrides = (),
    *,
    quiet: bool = False,
    checked: Callable[[], None] = lambda: None,
) -> SweepResult:
    """Run a sweep file or a shipped sweep on Ray Tune, and report its best trial on other videos.

    An override sets the job, unless its key starts with `sweep.` or `vary.`, as in
    `{"sweep.seeds": 3, "vary.mtcn.beta": [0.5, 0.9]}`. `checked` is called before any work starts.
    """

    def attempt() -> SweepResult:
        try:
            samples = (own := planner).workable_samples()
        except TooFewVideosError:
            samples = (own := Planner(planner.space.unvaried(), plan_job)).workable_samples()
        require_ready(samples[0], on_cluster=plan_job.on_cluster)
        checked()
        from egocast.api.conducting import conduct  # Slow to import, so mistakes come first.

        return conduct(Path(space).stem, own, samples, status_console(quiet=quiet))

    problems = Problems()
    with JobPlanner() as plan_job:
        planner = Planner(load_space(space, overrides, problems), plan_job)
        planner.check(problems)
        problems.raise_if_any()
        return around_damage(plan_job, attempt)
