import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from tests.makers import write_dataset

QUICK = {
    "name": "routine",
    "features.clips": 2,
    "features.frame_size": [28, 28],
    "mtcn.window": 3,
    "mtcn.max_steps": 60,
    "action_lm.max_steps": 30,
    "forecast.observed": 2,
    "forecast.length": 4,
    "forecast.futures": 2,
    "detection.max_steps": 150,
    "detection.width": 32,
    "compact.max_steps": 60,
}


def words(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def command(*arguments, **options):
    line = [sys.executable, "-m", "egocast", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


class Trained(NamedTuple):
    settings: dict
    result: dict
    log: str


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The pipeline job with its real models, run once by the command, on Ray."""
    settings = QUICK | {"dataset.path": write_dataset(tmp_path_factory.mktemp("routine"))}
    finished = command("run", "pipeline", *words(settings), "--json")
    assert finished.returncode == 0, finished.stderr
    return Trained(settings, json.loads(finished.stdout), finished.stderr)
