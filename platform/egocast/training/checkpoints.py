"""What an unfinished training needs in order to go on as if it had never stopped."""

import io
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from egocast.core.compute import current_device
from egocast.core.locations import Location
from egocast.storage.artifacts import require_format
from egocast.storage.files import write_whole
from egocast.training.group import from_each_worker, from_first_worker, place_in_group

CHECKPOINT_FORMAT = 1
# A small dataset's epochs are over sooner than a checkpoint of each could be written.
FEWEST_SECONDS_APART = 30


@dataclass
class Checkpoint:
    step: int = 0
    """Steps taken. The schedule, the place in the data and each example's chances follow it."""
    points: list[tuple[int, dict[str, float]]] = field(default_factory=list)
    """The curves so far."""
    losses: list[Tensor] = field(default_factory=list)
    """Those since the last point."""
    engines: list[Any] = field(default_factory=list)
    """Each worker's part of the weights and of the optimiser's state."""
    generators: list[Tensor] = field(default_factory=list)
    """Each worker's random state."""
    format: int = CHECKPOINT_FORMAT


class Checkpoints:
    """One file, which each checkpoint replaces whole. Every worker must make the same calls."""

    def __init__(self, file: Location, minutes: float) -> None:
        self.file, self.seconds, self.last = file, 60 * minutes, 0.0

    def load(self) -> Checkpoint:
        content, self.last = None, time.monotonic()
        if place_in_group().rank == 0:
            with suppress(FileNotFoundError):
                content = self.file.read_bytes() or None  # A write that was cut off can be empty.
        if (content := from_first_worker(content)) is None:
            return Checkpoint()
        saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        require_format(saved["format"], CHECKPOINT_FORMAT, self.file)
        return Checkpoint(**saved)

    def is_due(self, *, ends_epoch: bool) -> bool:
        wait = min(self.seconds, FEWEST_SECONDS_APART) if ends_epoch else self.seconds
        return from_first_worker(time.monotonic() - self.last >= wait)

    def save(self, checkpoint: Checkpoint, engine: object) -> None:
        # Gathering pads every part to the largest, so the first worker's stays out of it.
        sent = engine if place_in_group().rank else None
        parts = from_each_worker((sent, generator().get_state()))
        if parts:
            engines, generators = map(list, zip(*parts, strict=True))
            engines[0] = engine
            content = io.BytesIO()
            torch.save(vars(checkpoint) | {"engines": engines, "generators": generators}, content)
            write_whole(self.file, content.getvalue())
        self.last = time.monotonic()


def generator() -> torch.Generator:
    """Return the one that dropout and mixup draw from."""
    device = current_device()
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator
