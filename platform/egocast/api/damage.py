"""Getting as far as can be got with damaged videos among the sound ones."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from egocast.api.checking import JobPlanner
from egocast.core.errors import EgocastError
from egocast.datasets.damage import DamageError
from egocast.planning.job_files import Overrides

if TYPE_CHECKING:
    from egocast.planning.plan import Plan

Result = TypeVar("Result")
DECODING_STAGES = ("features", "captions")
# The second serves where every evaluated video is damaged.
WITHOUT_DAMAGED = (
    {"dataset.skip_damaged": True},
    {"dataset.skip_damaged": True, "dataset.evaluate_on": "holdout"},
)


def around_damage(planner: JobPlanner, work: Callable[[], Result]) -> Result:
    """Start the work again whenever decoding finds a damaged video.

    Planning then knows of it, and leaves it out or refuses it as `dataset.skip_damaged` says.
    """
    while True:
        try:
            return work()
        except DamageError as error:
            if error.found.keys() <= planner.damage.keys():
                raise
            planner.damage |= error.found
            planner.data.clear()


def plan_as_far_as_possible(planner: JobPlanner, job: str | Path, *overrides: Overrides) -> "Plan":
    """If damaged videos are all that is wrong with the job, plan the others and then to fail."""
    try:
        return planner(job, *overrides)
    except DamageError as error:
        damage = error
    for settings in WITHOUT_DAMAGED:
        with suppress(EgocastError):
            plan = planner(job, *overrides, settings)
            break
    else:
        raise damage

    from egocast.stages.stage import Stage  # It brings PyTorch, so mistakes come first.

    def fail(*_: object) -> None:
        raise damage

    stages = [each for each in plan.stages if each.name in DECODING_STAGES and not each.is_done]
    if not stages:
        raise damage
    note = "Some videos are damaged, so this job will fail once it has finished the others."
    failure = Stage("damaged", (plan.store.artifact("damaged"),), fail)
    return replace(plan, stages=[*stages, failure], notes=[note])
