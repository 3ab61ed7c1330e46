"""Writing a challenge submission from a finished run."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import yaml

from egocast.api.checking import plan_job
from egocast.api.execution import execute_alone, run_folder
from egocast.api.progress import status_console
from egocast.core.errors import EgocastError
from egocast.evaluation.submissions import (
    EGO4D_FUTURES,
    Supervision,
    write_ego4d_submission,
    write_epic100_submission,
)
from egocast.planning.job_files import Overrides
from egocast.planning.plan import Plan
from egocast.recognition.recognitions import Recognitions
from egocast.stages.forecasting import load_forecasts
from egocast.storage.artifacts import Store
from egocast.storage.cache import local_file

Format = Literal["epic100", "ego4d"]
GOALS = {"epic100": "mtcn", "ego4d": "forecast"}
TRAINED = (
    "recognizer",
    "forecaster",
    "mtcn",
    "voting",
    "retrieval",
    "action_lm",
    "lora",
    "compact",
)


@dataclass(frozen=True)
class ExportResult:
    path: Path
    entries: int
    supervision: dict[str, int]
    run_id: str
    """The run that predicted the split."""


def export(
    run: str,
    overrides: Overrides = (),
    *,
    format: Format,
    split: Literal["test", "val"] = "test",
    output: str | Path | None = None,
    sls_pt: int = 2,
    sls_tl: int = 3,
    sls_td: int | None = None,
    inline: bool = False,
    quiet: bool = False,
) -> ExportResult:
    """Predict a split with a finished run's models, and write it as a submission.

    The three `sls` levels are the supervision that you declare to EPIC-KITCHENS' challenge.
    `sls_td` is 3 unless the run trained on the validation split too, which makes it 4.
    """
    if output and (Path(output).is_dir() or not os.access(Path(output).parent, os.W_OK)):
        raise EgocastError(f"Cannot write {output}; name a file in a folder that you can write.")
    plan = _plan_prediction(run, format, split, overrides, inline=inline)
    if sls_td is None:
        sls_td = 4 if "val" in plan.job.dataset.train_on else 3
    supervision = Supervision(sls_pt, sls_tl, sls_td)
    for name, level in supervision._asdict().items():
        if level not in range(6):
            raise EgocastError(f"{name} is {level}; use a level from 0 to 5.")

    run_id = execute_alone(plan, status_console(quiet=quiet), inline=inline).run_id
    folder, recordings = run_folder(plan.store, run_id), plan.data.evaluated
    if not isinstance(folder, Path):  # A challenge's page takes a file from this machine.
        (folder := Path(f"egocast-{run_id}")).mkdir(exist_ok=True)
    if format == "epic100":
        path = Path(output or folder / "submission.zip").absolute()
        ids = [segment.id for recording in recordings for segment in recording.segments]
        write_epic100_submission(path, ids, Recognitions.load(plan["fusion"].folder), supervision)
        return ExportResult(path, len(ids), supervision._asdict(), run_id)
    path = Path(output or folder / "submission.json").absolute()
    keys = [
        each.segments[cut].id
        for each in recordings
        for cut in plan.job.forecast.cuts(len(each.segments))
    ]
    (forecasts,) = load_forecasts(plan["forecasts"])[0].values()
    write_ego4d_submission(path, keys, forecasts)
    return ExportResult(path, len(keys), {}, run_id)


def _plan_prediction(
    run: str, format: Format, split: str, overrides: Overrides, *, inline: bool
) -> Plan:
    """Plan the run's job on another split, with the very models that it trained."""
    if format not in GOALS:
        raise EgocastError(f"format is {format!r}; use {' or '.join(GOALS)}.")
    folder = run_folder(Store.from_environment(), run)
    if not (folder / "artifacts.json").is_file():
        raise EgocastError(
            f"{run!r} is not a finished run in {folder.parent}; "
            "give the id that `egocast run` printed."
        )
    made = json.loads((folder / "artifacts.json").read_text())
    settings = yaml.safe_load((folder / "job.yaml").read_bytes())
    if settings.get("evaluate") or settings.get("score"):
        raise EgocastError(f"Run {run} only scored; export the run that trained the models.")
    kind = settings["dataset"]["kind"]
    if kind != format or ("fusion" if format == "epic100" else "forecasts") not in made:
        raise EgocastError(
            f"Run {run} on {kind} cannot give this format; "
            f"export a run of the {GOALS[format]} or pipeline job with dataset.kind={format}."
        )
    whole_split = {"goal": GOALS[format], "dataset.evaluate_on": split, "forecast.sample": None}
    plan = plan_job(local_file(folder / "job.yaml"), overrides, whole_split, inline=inline)
    if format == "ego4d" and (plan.job.forecast.futures, plan.job.forecast.length) != EGO4D_FUTURES:
        raise EgocastError(f"Ego4D needs forecast.futures and forecast.length of {EGO4D_FUTURES}.")
    for stage in plan.stages:
        if stage.name in TRAINED and not (stage.is_done and stage.identity == made.get(stage.name)):
            raise EgocastError(
                f"The {stage.name} of run {run} is not the one that these settings and data give, "
                "as happens if it held videos out or its data changed; "
                "run the job again, and export that run."
            )
    return plan
