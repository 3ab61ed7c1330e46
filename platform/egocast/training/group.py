"""The workers of one training. A process with no group is the only worker of its own."""

from typing import Any, NamedTuple, TypeVar

from torch import distributed

Value = TypeVar("Value")


class Place(NamedTuple):
    rank: int
    workers: int


def place_in_group() -> Place:
    if not distributed.is_initialized():
        return Place(0, 1)
    return Place(distributed.get_rank(), distributed.get_world_size())


def from_first_worker(value: Value) -> Value:
    values = [value]
    if place_in_group().workers > 1:
        distributed.broadcast_object_list(values)
    return values[0]


def from_each_worker(value: Value) -> list[Value]:
    """The first worker gets every worker's value, and the others get none."""
    rank, workers = place_in_group()
    values: list[Any] = [value] * workers if rank == 0 else []
    if workers > 1:
        distributed.gather_object(value, values or None)
    return values
