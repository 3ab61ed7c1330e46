"""From a sweep's proposals to the plans of its trials."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from egocast.core.errors import EgocastError, LimitError, Problems, did_you_mean
from egocast.evaluation.tables import HEADLINES
from egocast.planning.job import Job
from egocast.planning.job_files import Overrides, load_job
from egocast.sweeps.space import Range, Space, Values

if TYPE_CHECKING:
    from egocast.planning.plan import Plan

GROUPS = {
    "recognition": r"((unseen|tail|apart)/)?(verb|noun|action)_(top1|top5|mean_class)",
    "forecast": r"((first|detected)/)?(verb|noun|action)_(ed|damerau)|repaired",
    "detection": r"(verb|noun|action)_(map(_at_[1-5]0)?|f1)",
    "future_verbs": r"map_(all|freq|rare)",
}
MOST_CHECKED = 500
# These may have been trained on the training videos, and so make them look too easy.
MADE_ELSEWHERE = {"features.path", "mtcn.checkpoint", "action_lm.checkpoint"}
SIZES = ("workers", "gpus_per_worker")


@dataclass
class Planner:
    space: Space
    plan_job: Callable[[str, Overrides], "Plan"]

    def check(self, problems: Problems) -> None:
        """Read every value as a setting, which takes no data."""
        space, known = self.space, len(problems.messages)
        job = self._load({}, problems)
        grid = list(itertools.islice(space.grid(), MOST_CHECKED))
        self.each_job(problems)
        if len(problems.messages) > known:
            return
        self._check_metric(job, problems)
        names = list(itertools.starmap(self.name, grid))
        are_all = space.search == "grid" and space.size == len(grid)
        if space.against and are_all and space.against not in names:
            hint = did_you_mean(space.against, names) or f" One is {names[0]!r}."
            problems.add(f"against is {space.against!r}, but no trial has that name.{hint}")

    def each_job(self, problems: Problems) -> list[Job]:
        """Return jobs that have, between them, every value that is listed."""
        space, grid = self.space, list(itertools.islice(self.space.grid(), MOST_CHECKED))
        lists = {key: own for key, own in space.vary.items() if isinstance(own, list)}
        alone = [grid[0][1] | {key: value} for key, own in lists.items() for value in own]
        alone += [self.values(variant, grid[0][1]) for variant in space.variants]
        tried = (*itertools.starmap(self.values, grid), *alone, *space.stages)
        return [self._load(values, problems) for values in tried]

    @cached_property
    def job(self) -> Job:
        return self.read({})

    @cached_property
    def whole_numbers(self) -> set[str]:
        ranges = {key: own for key, own in self.space.vary.items() if isinstance(own, Range)}
        read = self.read({key: own.low for key, own in ranges.items()}).flat()
        return {key for key in ranges if isinstance(read[key], int)}

    @cached_property
    def splits(self) -> tuple[Values, Values]:
        """The settings that give the videos to choose on, and those to report on."""
        choice = self.space.choose_on
        if choice == "auto":
            given = {key for key, value in self.job.flat().items() if value} | self.space.varied
            can_halve = self.job.dataset.evaluate_on != "holdout"
            choice = "halves" if given & MADE_ELSEWHERE and can_halve else "holdout"
        if choice == "halves":
            return {"dataset.half": "first"}, {"dataset.half": "second"}
        return {"dataset.evaluate_on": "holdout"} if choice == "holdout" else {}, {}

    def read(self, values: Values) -> Job:
        problems = Problems()
        job = self._load(values, problems)
        problems.raise_if_any()
        return job

    def accepts(self, variant: str | None, values: Values) -> bool:
        problems = Problems()
        self._load(self.values(variant, values), problems)
        return not problems.messages

    def samples(self) -> list[Values]:
        """Return enough trials to show which stages all of them share, and the largest's size."""
        variant, firsts = next(self.space.grid())
        tried = [self.values(name, firsts) for name in self.space.variants] or [firsts]
        for key, own in self.space.vary.items():
            others = [own.high] if isinstance(own, Range) else own[1 : None if key in SIZES else 2]
            tried += [self.values(variant, firsts | {key: value}) for value in others]
        return tried

    def workable_samples(self) -> list["Plan"]:
        """Plan the samples. Those that cannot be will fail as trials, unless all would."""
        plans, errors = [], []
        for values in self.samples():
            try:
                plans.append((values, self.plans(values, self.space.stages[0], seeds=1)[0]))
            except LimitError:
                raise
            except EgocastError as error:
                errors.append(error)
        if not plans:
            raise errors[0]
        # The last run must not be where it turns out that the data cannot be split.
        self.final(plans[0][0])
        return [plan for _, plan in plans]

    def values(self, variant: str | None, values: Values) -> Values:
        return (self.space.variants[variant] if variant else {}) | values

    def settings(self, variant: str | None, values: Values) -> Values:
        """Return a proposal's settings as the job reads them."""
        given = self.values(variant, values)
        read = self._load(given, Problems()).flat()
        return {key: read[key] for key in given if key in read}

    def name(self, variant: str | None, values: Values) -> str:
        return ", ".join(
            [*filter(None, [variant]), *(f"{key}={own}" for key, own in values.items())]
        )

    def plans(self, values: Values, rung: Values, seeds: int | None = None) -> list["Plan"]:
        """Return a trial's plan for each seed."""
        given = self.space.settings | values | rung | self.splits[0]
        job = self.read(values)
        plans = [
            self.plan_job(self.space.job, given | {"seed": (job.seed + offset) % 2**32})
            for offset in range(seeds or self.space.seeds)
        ]
        if not all(each.actions for each in plans[0].data.evaluated):
            raise EgocastError("The videos that the sweep chooses on have no labels.")
        return plans

    def final(self, values: Values) -> "Plan":
        """The best is scored on as many forecasts as any run of its job, so the two compare."""
        last = {key: own for key, own in self.space.stages[-1].items() if key != "forecast.sample"}
        return self.plan_job(self.space.job, self.space.settings | values | last | self.splits[1])

    def _load(self, values: Values, problems: Problems) -> Job:
        return load_job(self.space.job, [self.space.settings, values], problems)

    def _check_metric(self, job: Job, problems: Problems) -> None:
        has = {
            "recognition": job.needs_recognizer or job.goal == "action-lm",
            "forecast": job.goal in ("pipeline", "forecast"),
            "detection": job.detects,
            "future_verbs": job.goal == "future-verbs",
        }
        group, _, leaf = self.space.metric.partition("/")
        if not (has.get(group) and re.fullmatch(GROUPS[group], leaf)):
            options = " or ".join(name for name in HEADLINES if has[name.partition("/")[0]])
            advice = f"use one such as {options}" if options else "sweep a job that is scored"
            problems.add(
                f"metric is {self.space.metric!r}, which a {job.goal} job does not give; {advice}."
            )
