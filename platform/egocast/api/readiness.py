"""Making sure that every node has what a job needs, before any of them starts on it."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from egocast.core.errors import EgocastError, Problems, some
from egocast.core.locations import Location
from egocast.storage.artifacts import Store
from egocast.storage.failures import require_reachable
from egocast.storage.pretrained import Pretrained

if TYPE_CHECKING:
    from egocast.planning.plan import Plan


def require_ready(plan: "Plan", *, on_cluster: bool) -> None:
    """Fetch the models too: one that cannot be had should not wait for its stage."""
    from egocast.runtime.tracking import Tracker

    Tracker.open(plan.store)
    if all(stage.is_done for stage in plan.stages):
        return
    models = list(plan.models.values())
    if on_cluster:
        video = plan.data.footage[0][0].path if plan.data.footage else None
        require_on_each_node(
            plan.store, {"features.path": plan.job.features.path, "A video": video}, models
        )
    else:
        for model in models:
            model.fetch()


def require_on_each_node(
    store: Store, places: Mapping[str, Location | None], models: Sequence[Pretrained] = ()
) -> None:
    from egocast.runtime.nodes import on_each_node

    # Two nodes may each have a folder of the home's name.
    mark = store.local / f".{uuid4().hex}"
    mark.touch()
    try:
        answers = on_each_node(partial(_lacks, store.home, mark, places, models))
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
