"""Reading a job that starts from a registered pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from egocast.core.errors import Problems
from egocast.planning.inheriting import inherited_settings, refused_changes
from egocast.planning.job import Job, flatten
from egocast.planning.job_files import Overrides, load_job
from egocast.storage.artifacts import Store

if TYPE_CHECKING:
    from egocast.planning.origin import Origin


class JobReader:
    """Pins each name once, so that all of a sweep's trials start from the same version."""

    def __init__(self, store: Store) -> None:
        self.store, self.origins = store, dict[str, "Origin"]()

    def __call__(
        self, source: str | Path, overrides: Sequence[Overrides], problems: Problems
    ) -> tuple[Job, "Origin | None"]:
        job = load_job(source, overrides, alone := Problems())
        reference = job.evaluate or job.init_from
        if reference is None:
            problems.messages += alone.messages
            return job, None
        if reference not in self.origins:
            self.origins[reference] = self._open(reference)
        origin = self.origins[reference]
        pinned = {"evaluate" if job.evaluate else "init_from": origin.reference}
        inherited = inherited_settings(job, origin.settings)
        job = load_job(source, [inherited, *overrides, pinned], problems)
        problems.messages += refused_changes(job, origin.settings)
        return job, origin

    def _open(self, reference: str) -> "Origin":
        # MLflow and PyTorch are slow to import, and other jobs are checked without them.
        from egocast.planning.origin import Origin
        from egocast.runtime.registry import registered_artifact, registered_job

        pinned, settings = registered_job(self.store, reference)
        return Origin(pinned, registered_artifact(self.store, pinned), dict(flatten(settings)))
