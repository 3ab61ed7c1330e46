"""Making sure that every node has what a job needs, before any of them starts on it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from egocast.core.errors import EgocastError, Problems, some
from egocast.core.locations import Location
from egocast.storage.failures import require_reachable
from egocast.storage.pretrained import Pretrained

if TYPE_CHECKING:
    from egocast.planning.plan import Plan


def require_ready(plan: "Plan", *, on_cluster: bool) -> None:
    """Fetch the models too: one that cannot be had should not wait for its stage."""
    if all(stage.is_done for stage in plan.stages):
        return
    models = list(plan.models.values())
    if not on_cluster:
        for model in models:
            model.fetch()
        return
    from egocast.runtime.nodes import on_each_node

    places = {"features.path": plan.job.features.path}
    if plan.data.footage:
        places["A video"] = plan.data.footage[0][0].path
    # Two nodes may each have a folder of the home's name.
    mark = plan.store.local / f".{uuid4().hex}"
    mark.touch()
    try:
        answers = on_each_node(partial(_lacks, plan.store.home, mark, places, models))
    finally:
        mark.unlink()
    problems = Problems()
    for lack in dict.fromkeys(each for own in answers.values() for each in own):
        problems.add(
            f"On node {some([node for node, own in answers.items() if lack in own])}: {lack}"
        )
    problems.raise_if_any()


def _lacks(
    home: Location, mark: Path, places: Mapping[str, Location | None], models: Sequence[Pretrained]
) -> list[str]:
    problems = Problems()
    if isinstance(home, Path) and not mark.exists():
        problems.add(
            f"EGOCAST_HOME is {home}, which is not on a disk that the nodes share; use s3://."
        )
    with problems.collect():
        require_reachable("EGOCAST_HOME", home, may_be_empty=True)
    for name, place in places.items():
        with problems.collect():
            if isinstance(place, Path) and not place.exists():
                raise EgocastError(f"{name} is {place}, which is not there; put it on s3://.")
            if place:
                require_reachable(name, place)
    for model in models:
        with problems.collect():
            model.fetch()
    return problems.messages
