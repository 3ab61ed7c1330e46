"""Keeping Python's garbage collector from slowing what makes many objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """For egocast's own processes. Full collections are a sixth of the time of their imports."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, 300)


@contextmanager
def without_collection() -> Iterator[None]:
    """For work that makes an object for every segment, whose time the collector would double."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
