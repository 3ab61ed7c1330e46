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
        """Answer `{"video": path}`, with or without `"segments"`, as `predict --json` does."""
        table = Path(model_input["segments"]) if model_input.get("segments") else None
        footage = read_footage(Path(model_input["video"]), table)
        return self.pipeline.predict(footage, detect=not table).to_dict()


def _load_pyfunc(path: str) -> PipelineModel:
    return PipelineModel(Pipeline(Path(path)))
