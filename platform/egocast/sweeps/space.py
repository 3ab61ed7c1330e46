"""A sweep file: the job, the settings to vary, the metric and the budget."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from egocast.core.settings import Settings
from egocast.evaluation.tables import is_minimized
from egocast.planning.job import flatten

MOST_TRIALS = 10_000
USUAL_TRIALS = 20
UNVARIED = "the job as it is"

Values = dict[str, Any]
"""Job settings, by their dotted keys."""
Flat = Annotated[
    Values,
    BeforeValidator(lambda tree: dict(flatten(tree)) if isinstance(tree, Mapping) else tree or {}),
]


class Range(Settings):
    """Whole numbers if the setting takes those."""

    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not self.low < self.high or (self.log and self.low <= 0):
            raise ValueError("low should be below high, and above 0 if log is true")
        return self


class Space(Settings):
    job: str
    """A shipped job, or a job file."""
    settings: Flat = Field({})
    """What every trial changes in it."""
    vary: dict[str, Annotated[list[Any], Field(min_length=1)] | Range] = Field({})
    """For each setting, a list of values, or `low` and `high` with `log` if wanted."""
    variants: dict[str, Flat] = Field({})
    """Named groups of settings, such as the rows of a table. Each is tried with all of `vary`."""
    metric: str
    """Edit distances are minimised, and everything else is maximised."""
    search: Literal["grid", "random", "optuna"] = "grid"
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS)
    """The budget in trials. Unset, a whole grid, or else 20."""
    minutes: PositiveFloat | None = None
    """The budget in time, after which no trial starts."""
    rungs: dict[str, Annotated[list[Any], Field(min_length=2)]] = Field({}, max_length=1)
    """One setting with rising values, such as epochs. ASHA stops weak trials after each."""
    seeds: int = Field(1, ge=1, le=100)
    """Each trial runs with this many, counted from the job's own."""
    against: str | None = None
    """The trial that the others are t-tested against. Unset, the best."""
    choose_on: Literal["auto", "holdout", "halves", "evaluated"] = "auto"
    """`auto` is held-out training videos, or half of the evaluated ones for imported features."""
    concurrent: PositiveInt | None = None
    """The most trials at once. Unset, as many as there is room for."""

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        if not (self.vary or self.variants):
            raise ValueError("give vary or variants, so that there is something to try")
        in_variants = {key for own in self.variants.values() for key in own}
        if twice := self.vary.keys() & self.rungs | in_variants & {*self.vary, *self.rungs}:
            raise ValueError(f"{twice.pop()} is in two of vary, variants and rungs; keep one")
        if split := self.varied & {"dataset.evaluate_on", "dataset.half"}:
            raise ValueError(f"{split.pop()} cannot vary, since trials are compared on one split")
        for key, values in self.rungs.items():
            if "worker" in key or not _rises(values):
                raise ValueError(f"the rungs of {key} should be rising amounts of work")
        ranges = [key for key, values in self.vary.items() if isinstance(values, Range)]
        if self.search == "grid" and ranges:
            raise ValueError(f"{ranges[0]} has a range; list its values, or set search to random")
        if self.search == "grid" and self.size > MOST_TRIALS:
            raise ValueError(f"the grid has {self.size:,} trials; set search to random or optuna")
        return self

    @property
    def varied(self) -> set[str]:
        return {*self.vary, *self.rungs, *(key for own in self.variants.values() for key in own)}

    @property
    def size(self) -> float:
        """How many different trials there are."""
        sizes = (math.inf if isinstance(own, Range) else len(own) for own in self.vary.values())
        return max(1, len(self.variants)) * math.prod(sizes)

    @property
    def budget(self) -> int:
        return int(
            min(self.size, self.trials or (MOST_TRIALS if self.search == "grid" else USUAL_TRIALS))
        )

    @property
    def is_minimized(self) -> bool:
        return is_minimized(self.metric)

    @property
    def stages(self) -> list[Values]:
        """The settings of each rung."""
        return [{key: value} for key, own in self.rungs.items() for value in own] or [{}]

    def unvaried(self) -> "Space":
        """Return a sweep of one trial, for data with too few videos to choose on."""
        return Space(
            job=self.job,
            settings=self.settings,
            variants={UNVARIED: {}},
            metric=self.metric,
            choose_on="evaluated",
        )

    def grid(self) -> Iterator[tuple[str | None, Values]]:
        """Yield each variant's name with each combination. A range gives its two ends."""
        lists = [
            [own.low, own.high] if isinstance(own, Range) else own for own in self.vary.values()
        ]
        variants: list[str | None] = [*self.variants] or [None]
        for variant, *values in itertools.product(variants, *lists):
            yield variant, dict(zip(self.vary, values, strict=True))


def _rises(values: list[Any]) -> bool:
    try:
        return all(float(low) < float(high) for low, high in itertools.pairwise(values))
    except (TypeError, ValueError):
        return False
