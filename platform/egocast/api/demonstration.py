"""A whole job on data that needs no download."""

from dataclasses import dataclass
from pathlib import Path

from egocast.api.predicting import predict
from egocast.api.progress import status_console
from egocast.api.results import RunResult
from egocast.api.running import run
from egocast.datasets import synthetic
from egocast.pipeline.prediction import Prediction
from egocast.storage.artifacts import Store

SETTINGS = {"name": "demo"}


@dataclass(frozen=True)
class DemoResult:
    dataset: Path
    video: Path
    settings: dict[str, object]
    run: RunResult
    prediction: Prediction


def demo(*, inline: bool = False, quiet: bool = False) -> DemoResult:
    """Draw a synthetic dataset, run `pipeline` on it, and predict a held-out video."""
    status_console(quiet=quiet).print(
        "The demo's data is synthetic: drawn objects are the nouns, "
        "and their motions and sounds the verbs."
    )
    dataset = Store.from_environment().local / "demo"
    if not (dataset / "segments.csv").exists():
        synthetic.draw_dataset(dataset)
    settings = {**SETTINGS, "dataset.path": dataset}
    result = run("pipeline", settings, inline=inline, quiet=quiet)
    video = next((dataset / "videos").glob("val_*"))
    prediction = predict(str(result.pipeline), video, quiet=quiet)
    return DemoResult(dataset, video, settings, result, prediction)
