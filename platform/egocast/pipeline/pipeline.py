"""A trained pipeline: a folder with a description and a subfolder for each trained part."""

import json
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from egocast.anticipation.forecaster import Forecaster, Past
from egocast.anticipation.loading import ForecasterSpec, load_forecaster
from egocast.core.actions import Action, Taxonomy
from egocast.core.compute import current_device, resolve_precision
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import PrecisionSetting, Settings
from egocast.core.windows import ForecastSettings
from egocast.media.footage import Footage
from egocast.perception.extraction import Extractor
from egocast.perception.features import Modality
from egocast.perception.settings import FeatureSettings
from egocast.pipeline.prediction import NamedAction, Prediction, TimedAction
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import RescoringSettings
from egocast.storage.artifacts import require_format
from egocast.storage.pretrained import Pretrained

PIPELINE_FORMAT = 1


class PipelineSpec(Settings):
    format: int = PIPELINE_FORMAT
    taxonomy: Taxonomy
    precision: PrecisionSetting
    features: FeatureSettings
    encoders: dict[Modality, Pretrained]
    rescoring: RescoringSettings
    forecast: ForecastSettings
    forecaster: ForecasterSpec


def save_pipeline(spec: PipelineSpec, parts: Mapping[str, Path], folder: Path) -> None:
    (folder / "pipeline.json").write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    for name, part in parts.items():
        shutil.copytree(part, folder / name)


class Pipeline:
    """Video in, actions and futures out. Each model is loaded when it is first needed."""

    def __init__(self, folder: Path) -> None:
        description = json.loads((folder / "pipeline.json").read_bytes())
        require_format(description["format"], PIPELINE_FORMAT, folder)
        self.spec = PipelineSpec.model_validate(description)
        self.parts = {part.name: part for part in folder.iterdir() if part.is_dir()}
        self.precision = resolve_precision(
            self.spec.precision, on_gpu=current_device().type == "cuda"
        )
        self.extractor = Extractor(self.spec.features, self.spec.encoders, self.precision)

    @cached_property
    def recognizer(self) -> Recognizer:
        mtcn, action_lm = self.parts["mtcn"], self.parts.get("action_lm")
        return Recognizer.load(mtcn, action_lm, self.spec.rescoring, self.precision)

    @cached_property
    def forecaster(self) -> Forecaster:
        spec = self.spec
        return load_forecaster(
            spec.forecaster, self.parts, spec.taxonomy, spec.forecast, self.precision
        )

    def predict(self, footage: Footage, report: Report = ignore) -> Prediction:
        """Recognise each segment, and forecast what follows the last."""
        if not self.spec.encoders:
            raise EgocastError(
                "This pipeline was trained on imported features, so it has no encoder for video."
            )
        if not footage.spans:
            return Prediction(actions=[], futures=[])
        modalities = [
            name for name in self.spec.encoders if name == "video" or footage.info.has_sound
        ]
        report(Update(total=len(footage.spans) * len(modalities)))
        features = self.extractor.extract(footage, modalities, report)
        recognitions = self.recognizer.recognize(features, len(footage.spans))
        rows = zip(footage.spans, recognitions.actions, recognitions.scores, strict=True)
        actions = [
            TimedAction(start, stop, **self.spec.taxonomy.names(action), score=score)
            for (start, stop), action, score in rows
        ]
        return Prediction(actions, self.forecast(recognitions.actions))

    def forecast(self, actions: Sequence[Action]) -> list[list[NamedAction]]:
        futures = self.forecaster(Past(tuple(actions[-self.spec.forecast.observed :]))).futures
        return [
            [NamedAction(**self.spec.taxonomy.names(each)) for each in future] for future in futures
        ]
