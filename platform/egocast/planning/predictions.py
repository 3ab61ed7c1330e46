"""Planning with recognitions and forecasts that were made elsewhere."""

from collections.abc import Iterable, Sequence

from egocast.core.actions import Recording
from egocast.core.errors import Problems, some
from egocast.core.locations import Location
from egocast.datasets.matching import place
from egocast.evaluation.inputs import Recognition, read_recognitions
from egocast.planning.plan import Plan


def given_recognitions(
    plan: Plan, path: Location, wanted: Sequence[Iterable[int]]
) -> list[dict[int, Recognition]]:
    """Return what a table says of the `wanted` segments of each evaluated recording."""
    evaluated, problems = plan.data.evaluated, Problems()
    taxonomy = plan.data.dataset.taxonomy
    found, spare = read_recognitions(path, evaluated, other_recordings(plan), taxonomy, problems)
    note_spare(plan, spare)
    given: list[dict[int, Recognition]] = [{} for _ in evaluated]
    missing = []
    for recording, rows, indices, own in zip(evaluated, found, wanted, given, strict=True):
        for index in sorted(indices):
            if row := rows[index]:
                own[index] = row
            else:
                missing.append(place(recording.name, recording.segments[index].span))
    if missing:
        problems.messages.insert(0, f"{path} is missing the row of {some(missing)}.")
    problems.raise_if_any()
    return given


def note_spare(plan: Plan, origins: Sequence[str]) -> None:
    if origins:
        plan.notes.append(
            f"Extra rows, about what is not evaluated, are left out: {some(origins, 1)}."
        )


def other_recordings(plan: Plan) -> list[Recording]:
    """Return those of the dataset that are not evaluated."""
    evaluated = {(each.name, each.segments[0].origin) for each in plan.data.evaluated}
    return [
        each
        for split in plan.data.dataset.splits.values()
        for each in split
        if (each.name, each.segments[0].origin) not in evaluated
    ]
