"""Carrying out a sweep, and keeping its record."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from egocast.api.conductor import Conductor, needed_stages
from egocast.api.execution import build_stage, execute, job_executor, run_folder
from egocast.api.results import RunResult, SweepResult
from egocast.core.errors import EgocastError, LimitError
from egocast.planning.plan import Plan
from egocast.runtime.registry import REGISTERED
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.stage import Stage
from egocast.storage.identity import identify
from egocast.sweeps.planner import Planner
from egocast.sweeps.report import write_sweep_report
from egocast.sweeps.trials import Trial, compare

# Trials that differ only in these stages are over sooner than Tune could start them.
SLIGHT = {"fusion", "evaluation"}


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
        common = _shared(samples)
        is_slight = {each.name for each in needed_stages(samples)} - {
            each.name for each in common
        } <= SLIGHT
        room = 0 if is_slight and not space.rungs else executor.room_for_trials()
        tags = {"egocast.sweep": identity}
        tracker.end_runs(tags)
        with tracker.run(name, tags) as run:
            run.log_settings(space.model_dump(mode="json"))
            console.print(notes[0])
            shared = [build_stage(stage, executor, console) for stage in common]
            with Conductor(planner, folder, run, tags, console) as conductor:
                if at_once := min(room, space.concurrent or space.budget, space.budget):
                    executor.run_trials(conductor, rungs=len(space.stages), at_once=at_once)
                else:
                    conductor.run_here(executor)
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


def _shared(plans: Sequence[Plan]) -> list[Stage]:
    """Return the stages that no varied setting bears on, which all trials need."""
    common = set.intersection(*({stage.identity for stage in plan.stages} for plan in plans))
    return [
        stage for stage in needed_stages(plans[:1]) if stage.identity in common and len(plans) > 1
    ]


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
