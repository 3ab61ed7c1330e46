"""The driver's side of a sweep's trials."""

import json
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain

from rich.console import Console

from egocast.api.resuming import keep_for
from egocast.core.errors import EgocastError, UnavailableError
from egocast.core.locations import Location
from egocast.core.progress import StageResult
from egocast.datasets.damage import DamageError
from egocast.planning.plan import Plan
from egocast.runtime.tracking import Run
from egocast.stages.executor import Executor
from egocast.stages.stage import Stage
from egocast.storage.files import write_whole
from egocast.sweeps.planner import Planner
from egocast.sweeps.search import Proposal, Search
from egocast.sweeps.trials import Trial
from egocast.sweeps.work import Outcome, Rung, TrialWork


class Conductor(ExitStack):
    """Plans each trial as Tune asks for it, and keeps a run in MLflow for it."""

    def __init__(
        self, planner: Planner, choices: Location, run: Run, tags: dict[str, str], console: Console
    ) -> None:
        super().__init__()
        self.planner, self.space, self.choices = planner, planner.space, choices
        self.run, self.tags, self.console = run, tags, console

        earlier = json.loads(self.choices.read_bytes()) if self.choices.exists() else []
        self.known = len(earlier)
        self.search = Search(
            self.space, planner.whole_numbers, planner.job.seed, earlier, planner.accepts
        )
        self.deadline = time.monotonic() + 60 * (self.space.minutes or float("inf"))
        self.trials: list[Trial] = []
        self.running: dict[str, _Running] = {}
        self.outage: UnavailableError | DamageError | None = None
        """It is no trial's fault, so it ends the sweep, which may begin again without a video."""
        self.callback(run.tracker.end_runs, run.as_parent())

    def start(self, key: str) -> TrialWork | None:
        for proposal in self.search.proposals:
            if self.outage or (self.trials and time.monotonic() > self.deadline):
                return None
            self._remember()
            given = (proposal.variant, proposal.values)
            trial = Trial(self.planner.name(*given), self.planner.settings(*given))
            run = self.run.tracker.start(trial.name, self.tags | self.run.as_parent())
            run.log_settings(trial.settings)
            trial.run_id, self.running[key] = run.id, _Running(proposal, trial, run, [])
            self.trials.append(trial)
            try:
                plans = [
                    self.planner.plans(self.planner.values(*given), rung)
                    for rung in self.space.stages
                ]
            except EgocastError as error:
                self.end(key, error)
                continue
            self.running[key].stages.extend(needed_stages(own) for own in plans)
            keep_for(run, plans[0][0].store, chain.from_iterable(self.running[key].stages))
            rungs = [
                Rung(
                    [stage for stage in stages if not stage.is_done],
                    [plan["evaluation"] for plan in own],
                )
                for own, stages in zip(plans, self.running[key].stages, strict=True)
            ]
            plan = plans[-1][0]
            return TrialWork(
                rungs,
                self.space.metric,
                plan.job.workers,
                plan.gpus_per_worker,
                plan.job.checkpoint_minutes,
            )
        return None

    def advance(self, key: str, outcome: Outcome) -> float:
        running = self.running[key]
        trial, built = running.trial, {each.name: each for each in outcome.stages}
        names = dict.fromkeys(stage.name for stage in running.stages.pop(0))
        trial.stages += [
            *(StageResult(name, 0, reused=True) for name in names if name not in built),
            *outcome.stages,
        ]
        trial.record(outcome.metrics, self.space.metric)
        spread = {} if trial.spread is None else {f"{self.space.metric}_spread": trial.spread}
        running.run.log_metrics(
            trial.metrics | spread, step=len(self.space.stages) - len(running.stages) - 1
        )
        return -trial.score if self.space.is_minimized else trial.score

    def end(self, key: str, failure: EgocastError | None) -> None:
        error = str(failure) if failure else None
        if isinstance(failure, UnavailableError | DamageError):
            self.outage = failure
        running = self.running.pop(key)
        trial = running.trial
        trial.error, trial.status = error, "stopped" if running.stages else "finished"
        trial.status = "failed" if error else trial.status
        seconds: dict[str, float] = defaultdict(float)
        for stage in trial.stages:
            seconds[f"seconds/{stage.name}"] += stage.seconds
        running.run.log_metrics(seconds)
        running.run.tag({"egocast.trial": trial.status})
        running.run.end("FAILED" if error else "FINISHED", error)
        self.search.tell(running.proposal, trial.score if trial.status == "finished" else None)
        outcome = error or f"{trial.score:.4f}" + ", stopped" * (trial.status == "stopped")
        count = len(self.trials) - len(self.running)
        self.console.print(
            f"  {count}/{self.space.budget}  {trial.name}  {outcome}",
            style="yellow" if error else None,
        )

    def run_here(self, executor: Executor) -> None:
        """Run each trial in this process, one after another."""
        while work := self.start("here"):
            try:
                for outcome in work(executor):
                    self.advance("here", outcome)
            except EgocastError as error:
                self.end("here", error)
            else:
                self.end("here", None)

    def best(self) -> Trial:
        if self.outage:
            raise self.outage
        finished = [trial for trial in self.trials if trial.status == "finished"]
        if not finished:
            failed = next(trial for trial in self.trials if trial.error)
            raise EgocastError(f"No trial finished. {failed.name}: {failed.error}")
        own, sign = self.planner.job.flat(), 1 if self.space.is_minimized else -1
        own["rescoring.weight"] = self.planner.job.rescoring.language_weight

        def rank(trial: Trial) -> tuple[float, int]:
            """Of equals, the one that changes the job least wins."""
            changes = sum(own[key] != value for key, value in trial.settings.items())
            return sign * trial.score, changes

        return min(finished, key=rank)

    def _remember(self) -> None:
        """Keep what has been proposed, so that the same sweep started again proposes it again."""
        if len(self.search.choices) > self.known:
            write_whole(self.choices, json.dumps(self.search.choices).encode())


@dataclass(frozen=True)
class _Running:
    proposal: Proposal
    trial: Trial
    run: Run
    stages: list[list[Stage]]
    """Those of each rung that it has yet to finish."""


def needed_stages(plans: Sequence[Plan]) -> list[Stage]:
    """Return the plans' stages, each once. Only the best trial's pipeline is assembled."""
    stages = {stage.identity: stage for plan in plans for stage in plan.stages}
    return [stage for stage in stages.values() if stage.name != "pipeline"]
