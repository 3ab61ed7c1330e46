"""Carrying out a sweep, and keeping its record."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from rich.console import Console

from egocast.api.conductor import Conductor, needed_stages
from egocast.api.execution import build_stage, execute, job_executor, run_folder
from egocast.api.results import RunResult, SweepResult
from egocast.api.resuming import keep_for
from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.planning.plan import Plan
from egocast.runtime.registry import REGISTERED
from egocast.runtime.tracking import Run, Tracker
from egocast.stages.stage import Stage
from egocast.storage.files import filling
from egocast.storage.identity import identify
from egocast.sweeps.planner import Planner
from egocast.sweeps.report import write_sweep_report
from egocast.sweeps.space import UNVARIED
from egocast.sweeps.trials import Trial, compare

# Trials that differ only in these stages are over sooner than Tune could start them.
SLIGHT = {"fusion", "evaluation"}


def conduct(name: str, planner: Planner, samples: Sequence[Plan], console: Console) -> SweepResult:
    space, first = planner.space, samples[0]
    for line in (first.summary, *first.notes):
        console.print(line)
    identity = identify(
        space.model_copy(update={"trials": None, "minutes": None, "concurrent": None}),
        first.data_identity,
    )
    tracker, notes = Tracker.open(first.store), [_choice(planner)]

    with (
        _alone(first.store.local / "locks" / identity),
        job_executor(samples) as executor,
    ):
        common = _shared(samples)
        is_slight = {each.name for each in needed_stages(samples)} - {
            each.name for each in common
        } <= SLIGHT
        room = (
            0
            if (is_slight or space.budget == 1) and not space.rungs
            else executor.room_for_trials()
        )
        tags = {"egocast.sweep": identity}
        tracker.end_runs(tags)
        with tracker.run(name, tags) as run:
            run.log_settings(space.model_dump(mode="json"))
            console.print(notes[0])
            keep_for(run, first.store, common)
            shared = [build_stage(stage, executor, console) for stage in common]
            with Conductor(
                planner, first.store.home / "sweeps" / f"{identity}.json", run, tags, console
            ) as conductor:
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


def _shared(plans: Sequence[Plan]) -> list[Stage]:
    """Return the stages that no varied setting bears on, which all trials need."""
    common = set.intersection(*({stage.identity for stage in plan.stages} for plan in plans))
    return [
        stage for stage in needed_stages(plans[:1]) if stage.identity in common and len(plans) > 1
    ]


def _choice(planner: Planner) -> str:
    if UNVARIED in planner.space.variants:
        return "There are too few videos to choose on some, so the job's own settings are kept."
    chosen, split = planner.splits[0], planner.job.dataset.evaluate_on
    if "dataset.half" in chosen:
        return f"Trials are compared on half of {split}, and the best is reported on the other."
    if chosen and split != "holdout":
        return (
            f"Trials are compared on held-out training videos, and the best is reported on {split}."
        )
    return f"Trials are compared on {split}, so the best one's figure there is optimistic."


@contextmanager
def _alone(file: Path) -> Iterator[None]:
    lock = FileLock(file, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise EgocastError("This very sweep is running already; wait for it, or stop it.") from None
    try:
        yield
    finally:
        lock.release()


def _hand_over(
    name: str,
    planner: Planner,
    trials: Sequence[Trial],
    notes: Sequence[str],
    run: Run,
    final: RunResult,
    place: Location,
) -> dict[str, Location]:
    with filling(place) as folder:
        (folder / "best.yaml").write_bytes(final.outputs["job"].read_bytes())
        write_sweep_report(folder / "report.html", name, planner.space, trials, notes)
        run.log_files(folder)
    run.log_metrics(final.metrics)
    run.link("Report", "report.html")
    run.tag({"egocast.best_run": final.run_id, REGISTERED: final.pipeline or ""})
    return {"job": place / "best.yaml", "report": place / "report.html"}
