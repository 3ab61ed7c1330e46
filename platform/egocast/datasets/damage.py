"""The error that names damaged videos, so that a job can go on without them."""

from collections.abc import Mapping

from egocast.core.errors import VideoError
from egocast.core.locations import Location

Damage = Mapping[Location, str]
"""What is wrong with each file that cannot be read."""


class DamageError(VideoError):
    def __init__(self, message: str, found: Damage | None = None) -> None:
        super().__init__(message)
        self.found = found or {}
        """What decoding has found, and planning could not have known."""
