"""What `mlflow.pyfunc.load_model` makes of a registered pipeline. Stored models name it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egocast.pipeline.footage import read_footage
from egocast.pipeline.pipeline import Pipeline


class PipelineModel:
    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline

    def predict(self, model_input: Mapping[str, str]) -> dict[str, Any]:
        """Answer `{"video": path, "segments": path}` as `egocast predict --json` does."""
        footage = read_footage(Path(model_input["video"]), Path(model_input["segments"]))
        return self.pipeline.predict(footage).to_dict()


def _load_pyfunc(path: str) -> PipelineModel:
    return PipelineModel(Pipeline(Path(path)))
