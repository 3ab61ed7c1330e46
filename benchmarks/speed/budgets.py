"""Work that is allowed a fixed time, on EPIC-KITCHENS-100's annotations."""

import numpy as np

from benchmarks.speed.inputs import HEADS, epic, job
from benchmarks.speed.processes import command, home
from egocast.core.errors import Problems
from egocast.datasets.dataset import DatasetSettings
from egocast.datasets.readers import read_dataset
from egocast.evaluation.metrics import edit_distances


def rows(bench):
    folder, protocol = bench.annotations(), job("forecast").forecast
    yield bench.budget(
        "Reading EPIC-KITCHENS-100's training and validation splits",
        lambda _: read_dataset(DatasetSettings(kind="epic100", path=folder), Problems()),
        seconds=1,
    )

    videos = [each.actions for each in epic(bench).splits["val"]]
    truths = [own[protocol.future(cut)] for own in videos for cut in protocol.cuts(len(own))]
    shape = (len(truths), protocol.futures, protocol.length, 2)
    rng = np.random.default_rng(0)
    is_right = rng.random(shape) < 0.3
    forecasts = np.where(is_right, np.array(truths)[:, None], rng.integers(HEADS.sizes, size=shape))
    yield bench.budget(
        f"Scoring {len(truths):,} forecasts", lambda _: edit_distances(forecasts, truths), seconds=1
    )

    settings = {"dataset.kind": "epic100", "dataset.path": folder, "past": "labels"}
    with home(bench.folder):
        yield bench.budget(
            "`egocast check forecast` on EPIC-KITCHENS-100",
            lambda _: command("check", "forecast", settings),
            seconds=3,
        )
