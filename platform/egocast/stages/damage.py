"""Naming the videos that broke while they were decoded."""

from collections.abc import Sequence
from typing import Any

from egocast.datasets.damage import DamageError
from egocast.media.footage import Footage


def refuse_damage(sources: Sequence[Any], failures: Sequence[str | None]) -> None:
    """A source that can fail is footage, or several pieces of it that stand or fall together."""
    found = {
        piece.path: failure
        for source, failure in zip(sources, failures, strict=True)
        if failure
        for piece in ([source] if isinstance(source, Footage) else source)
    }
    if found:
        raise DamageError("\n".join(dict.fromkeys(found.values())), found)
