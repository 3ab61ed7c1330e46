"""Carrying out a sweep, and keeping its record."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from egocast.api.execution import build_stage, execute, job_executor, run_folder
from egocast.api.results import RunResult, SweepResult
from egocast.core.errors import EgocastError, LimitError
from egocast.core.progress import StageResult
from egocast.planning.plan import Plan
from egocast.runtime.registry import REGISTERED
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.stage import Stage
from egocast.storage.identity import identify
from egocast.sweeps.planner import Planner
from egocast.sweeps.report import write_sweep_report
from egocast.sweeps.search import Proposal, Search
from egocast.sweeps.trials import Trial, compare
from egocast.sweeps.work import Outcome, Rung, TrialWork


def conduct(name: str, planner: Planner, console: Console) -> SweepResult:
    space, workable = planner.space, list(_workable(planner))
    samples = [plan for _, plan in workable]
    first = samples[0]
    for line in (first.summary, *first.notes):
        console.print(line)
    # The last run must not be where it turns out that the data cannot be split.
    planner.final(workable[0][0])
    identity = identify(
        space.model_copy(update={"trials": None, "minutes": None, "concurrent": None}),
        first.data_identity,
    )
    tracker, notes = Tracker.open(first.store), [_choice(planner)]

    with (
        _alone(first.store.home / "sweeps" / identity) as folder,
        job_executor(samples) as executor,
    ):
        at_once = min(executor.room_for_trials(), space.concurrent or space.budget, space.budget)
        tags = {"egocast.sweep": identity}
        tracker.end_runs(tags)
        with tracker.run(name, tags) as run:
            run.log_settings(space.model_dump(mode="json"))
            console.print(notes[0])
            shared = [build_stage(stage, executor, console) for stage in _shared(samples)]
            with _Conductor(planner, folder, run, tags, console) as conductor:
                executor.run_trials(conductor, rungs=len(space.stages), at_once=at_once)
            trials, best = conductor.trials, conductor.best()
            finished = {each.name: each for each in trials if each.status == "finished"}
            compare(trials, finished.get(space.against or "", best))
            if space.against and space.against not in finished:
                notes.append(f"No trial named {space.against} finished, so p is against the best.")

            console.print(f"The best is {best.name}. Running it as a job of its own.")
            final = execute(planner.final(best.settings), console, executor, tags)
            reported = final.metrics.get(space.metric)
            notes.append(
                f"The best is {best.name}"
                + ("." if reported is None else f", reported at {reported:.4f}.")
            )
            outputs = _hand_over(
                name, planner, trials, notes, run, final, run_folder(first.store, run.id)
            )
            return SweepResult(run.id, space.metric, best, trials, final, shared, outputs, notes)


class _Conductor(ExitStack):
    """Plans each trial as Tune asks for it, and keeps a run in MLflow for it."""

    def __init__(
        self, planner: Planner, folder: Path, run: Run, tags: dict[str, str], console: Console
    ) -> None:
        super().__init__()
        self.planner, self.space, self.folder = planner, planner.space, folder
        self.run, self.tags, self.console = run, tags, console
        self.choices = folder / "choices.json"
        earlier = json.loads(self.choices.read_bytes()) if self.choices.exists() else []
        self.known = len(earlier)
        self.search = Search(
            self.space, planner.whole_numbers, planner.job.seed, earlier, planner.accepts
        )
        self.deadline = time.monotonic() + 60 * (self.space.minutes or float("inf"))
        self.trials: list[Trial] = []
        self.running: dict[str, _Running] = {}
        self.callback(run.tracker.end_runs, run.as_parent())

    def start(self, key: str) -> TrialWork | None:
        for proposal in self.search.proposals:
            if self.trials and time.monotonic() > self.deadline:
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
                self.end(key, str(error))
                continue
            self.running[key].stages.extend(_needed(own) for own in plans)
            rungs = [
                Rung(
                    [stage for stage in stages if not stage.is_done],
                    [plan["evaluation"] for plan in own],
                )
                for own, stages in zip(plans, self.running[key].stages, strict=True)
            ]
            plan = plans[-1][0]
            return TrialWork(
                rungs, self.space.metric, plan.job.workers, plan.gpus_per_worker, self.folder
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

    def end(self, key: str, error: str | None) -> None:
        running = self.running.pop(key)
        trial = running.trial
        trial.status, trial.error = (
            "failed" if error else "stopped" if running.stages else "finished",
            error,
        )
        seconds: dict[str, float] = defaultdict(float)
        for stage in trial.stages:
            seconds[f"seconds/{stage.name}"] += stage.seconds
        running.run.log_metrics(seconds)
        running.run.tag({"egocast.trial": trial.status})
        running.run.end("FAILED" if error else "FINISHED", error)
        self.search.tell(running.proposal, trial.score if trial.status == "finished" else None)
        outcome = (
            f"failed: {error}"
            if error
            else f"{trial.score:.4f}" + ", stopped" * bool(running.stages)
        )
        count = len(self.trials) - len(self.running)
        self.console.print(
            f"  {count}/{self.space.budget}  {trial.name}  {outcome}",
            style="yellow" if error else None,
        )

    def best(self) -> Trial:
        finished = [trial for trial in self.trials if trial.status == "finished"]
        if not finished:
            failed = next(trial for trial in self.trials if trial.error)
            raise EgocastError(f"No trial finished. {failed.name}: {failed.error}")
        own, sign = self.planner.job.flat(), 1 if self.space.is_minimized else -1
        own["rescoring.weight"] = self.planner.job.rescoring.language_weight

        def rank(trial: Trial) -> tuple[float, int]:
            """Of equals, the one that changes the job least wins."""
            return sign * trial.score, sum(
                own[key] != value for key, value in trial.settings.items()
            )

        return min(finished, key=rank)

    def _remember(self) -> None:
        """Keep what has been proposed, so that the same sweep started again proposes it again."""
        if len(self.search.choices) > self.known:
            draft = self.choices.with_suffix(".draft")
            draft.write_text(json.dumps(self.search.choices))
            draft.replace(self.choices)


@dataclass(frozen=True)
class _Running:
    proposal: Proposal
    trial: Trial
    run: Run
    stages: list[list[Stage]]
    """Those of each rung that it has yet to finish."""


def _workable(planner: Planner) -> Iterator[tuple[dict[str, object], Plan]]:
    """Yield the samples that can be planned. The others will fail as trials, unless all would."""
    errors, samples = [], planner.samples()
    for values in samples:
        try:
            yield values, planner.plans(values, planner.space.stages[0], seeds=1)[0]
        except LimitError:
            raise
        except EgocastError as error:
            errors.append(error)
    if len(errors) == len(samples):
        raise errors[0]


def _needed(plans: Sequence[Plan]) -> list[Stage]:
    """Return the plans' stages, each once. Only the best trial's pipeline is assembled."""
    stages = {stage.identity: stage for plan in plans for stage in plan.stages}
    return [stage for stage in stages.values() if stage.name != "pipeline"]


def _shared(plans: Sequence[Plan]) -> list[Stage]:
    """Return the stages that no varied setting bears on, which all trials need."""
    common = set.intersection(*({stage.identity for stage in plan.stages} for plan in plans))
    return [stage for stage in _needed(plans[:1]) if stage.identity in common and len(plans) > 1]


def _choice(planner: Planner) -> str:
    chosen, split = planner.splits[0], planner.job.dataset.evaluate_on
    if "dataset.half" in chosen:
        return f"Trials are compared on half of {split}, and the best is reported on the other."
    if chosen and split != "holdout":
        return (
            f"Trials are compared on held-out training videos, and the best is reported on {split}."
        )
    return f"Trials are compared on {split}, so the best one's figure there is optimistic."


@contextmanager
def _alone(folder: Path) -> Iterator[Path]:
    lock = FileLock(folder / "sweep.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise EgocastError("This very sweep is running already; wait for it, or stop it.") from None
    try:
        yield folder
    finally:
        lock.release()


def _hand_over(
    name: str,
    planner: Planner,
    trials: Sequence[Trial],
    notes: Sequence[str],
    run: Run,
    final: RunResult,
    folder: Path,
) -> dict[str, Path]:
    folder.mkdir(parents=True)
    shutil.copy(final.outputs["job"], folder / "best.yaml")
    write_sweep_report(folder / "report.html", name, planner.space, trials, notes)
    run.log_metrics(final.metrics)
    run.log_files(folder)
    run.tag({"egocast.best_run": final.run_id, REGISTERED: final.pipeline or ""})
    return {"job": folder / "best.yaml", "report": folder / "report.html"}
