"""Running a job with many settings, and choosing the best."""

from pathlib import Path

from egocast.api.checking import JobPlanner
from egocast.api.progress import status_console
from egocast.api.results import SweepResult
from egocast.core.errors import Problems
from egocast.planning.job_files import Overrides
from egocast.sweeps.planner import Planner
from egocast.sweeps.space_files import load_space


def sweep(space: str | Path, overrides: Overrides = (), *, quiet: bool = False) -> SweepResult:
    """Run a sweep file or a shipped sweep on Ray Tune, and report its best trial on other videos.

    An override sets the job, unless its key starts with `sweep.` or `vary.`, as in
    `{"sweep.seeds": 3, "vary.mtcn.beta": [0.5, 0.9]}`.
    """
    problems = Problems()
    planner = Planner(load_space(space, overrides, problems), JobPlanner())
    planner.check(problems)
    problems.raise_if_any()
    from egocast.api.conducting import conduct  # MLflow is slow to import, so mistakes come first.

    return conduct(Path(space).stem, planner, status_console(quiet=quiet))
