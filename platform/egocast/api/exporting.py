"""Writing a challenge submission from a finished run."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from egocast.api.checking import plan_job
from egocast.api.execution import execute, run_folder
from egocast.api.progress import status_console
from egocast.core.errors import EgocastError
from egocast.evaluation.submissions import Supervision, write_epic100_submission
from egocast.planning.job_files import Overrides
from egocast.recognition.recognitions import Recognitions
from egocast.storage.artifacts import Store

TRAINED = ("mtcn", "action_lm")


@dataclass(frozen=True)
class ExportResult:
    path: Path
    segments: int
    supervision: dict[str, int]
    run_id: str
    """The run that predicted the split."""


def export(
    run: str,
    overrides: Overrides = (),
    *,
    format: Literal["epic100"] = "epic100",
    split: Literal["test", "val"] = "test",
    output: str | Path | None = None,
    sls_pt: int = 2,
    sls_tl: int = 3,
    sls_td: int | None = None,
    inline: bool = False,
    quiet: bool = False,
) -> ExportResult:
    """Predict a split with a finished run's models, and write it as a submission.

    The three `sls` levels are the supervision that you declare to the challenge. `sls_td` is 3
    unless the run trained on the validation split too, which makes it 4.
    """
    if format != "epic100":
        raise EgocastError(f"format is {format!r}; use epic100.")
    folder = run_folder(Store.from_environment(), run)
    if not (folder / "artifacts.json").is_file():
        raise EgocastError(
            f"{run!r} is not a finished run in {folder.parent}; "
            f"give the id that `egocast run` printed."
        )
    trained = json.loads((folder / "artifacts.json").read_text())
    if "mtcn" not in trained:
        raise EgocastError(
            f"Run {run} has no recogniser; export a run of the mtcn or pipeline job."
        )
    plan = plan_job(folder / "job.yaml", overrides, {"goal": "mtcn", "dataset.evaluate_on": split})
    dataset = plan.job.dataset
    if dataset.kind != "epic100":
        raise EgocastError(f"Run {run} has dataset.kind={dataset.kind}; this format needs epic100.")
    for stage in plan.stages:
        if stage.name in TRAINED and not (
            stage.is_done and stage.identity == trained.get(stage.name)
        ):
            raise EgocastError(
                f"The {stage.name} of run {run} is not the one that its settings and data give "
                f"now, as "
                "happens if it held videos out or its data changed; run the job again, "
                "and export that run."
            )
    supervision = Supervision(
        sls_pt, sls_tl, 3 + ("val" in dataset.train_on) if sls_td is None else sls_td
    )
    for name, level in supervision._asdict().items():
        if level not in range(6):
            raise EgocastError(f"{name} is {level}; use a level from 0 to 5.")

    result = execute(plan, status_console(quiet=quiet), inline=inline)
    fusion = plan.artifact("fusion")
    assert fusion is not None
    ids = [segment.id for recording in plan.data.evaluated for segment in recording.segments]
    path = (
        Path(output).absolute()
        if output
        else run_folder(plan.store, result.run_id) / "submission.zip"
    )
    write_epic100_submission(path, ids, Recognitions.load(fusion.folder), supervision)
    return ExportResult(path, len(ids), supervision._asdict(), result.run_id)
