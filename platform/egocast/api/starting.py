"""Starting a dataset."""

import re
from dataclasses import dataclass
from pathlib import Path

from egocast.core.errors import EgocastError
from egocast.datasets.sheets import as_csv
from egocast.datasets.table import COLUMNS, find_tables
from egocast.datasets.videos import VideoFolder
from egocast.planning.job import Job
from egocast.planning.job_files import NULLS

STARTER_JOB = """\
# From this folder's videos and segment table to a registered pipeline: egocast run job.yaml
# Whatever is not set here keeps its default; `egocast check job.yaml --json` lists them all.
name: {name}
dataset:
  path: .  # The folder of this file.
{videos}  skip_damaged: false  # true leaves out a video that cannot be read, instead of failing.
forecast:
  # Forecasts are scored on videos with at least observed + length segments.
  observed: {forecast.observed}
  length: {forecast.length}
"""


@dataclass(frozen=True)
class InitResult:
    job: Path
    table: Path
    videos: list[Path]
    kept: list[Path]
    """Those of the two files that were there already, and are as they were."""


def init(folder: str | Path) -> InitResult:
    """Write job.yaml, and a segments.csv with a row to fill in for each video at any depth.

    No file is overwritten. A folder with no videos yet gets an empty `videos` for them.
    """
    if "://" in str(folder):
        raise EgocastError(f"{folder} is an address; start in a folder here, and upload that.")
    folder = Path(folder).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        videos = [Path(str(each)) for each in VideoFolder(folder).files]
        home = folder / "videos"
        if not all(each.is_relative_to(home) for each in videos):
            home = folder
        home.mkdir(exist_ok=True)
        is_unusual = home == folder and (folder / "videos").is_dir()
        setting = "  videos: .  # Not only those in videos/.\n" * is_unusual
        job = folder / "job.yaml"
        table = folder / next((each.name for each in find_tables(folder)), "segments.csv")
        texts = {
            job: STARTER_JOB.format(name=_name(folder), videos=setting, forecast=Job().forecast),
            table: _starter_table([each.relative_to(home).as_posix() for each in videos]),
        }
        kept = [path for path, text in texts.items() if not _create(path, text)]
    except OSError as error:
        raise EgocastError(f"Cannot start a dataset in {folder}: {error.strerror}.") from error
    return InitResult(job, table, videos, kept)


def _name(folder: Path) -> str:
    """Return the folder's name, as far as a pipeline can have it."""
    name = "-".join(re.findall(r"\w+", folder.resolve().name))[:100]
    return Job().name if name in NULLS else name


def _starter_table(videos: list[str]) -> str:
    """Names keep their extensions, so that no spreadsheet takes `007` for a number."""
    text = as_csv([COLUMNS, *([name, *[""] * (len(COLUMNS) - 1)] for name in videos)])
    return text if text.isascii() else "\ufeff" + text  # Or Excel would not read it as UTF-8.


def _create(path: Path, text: str) -> bool:
    """Return False if the file is there already."""
    try:
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True
