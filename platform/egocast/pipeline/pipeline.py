"""A trained pipeline: a folder with a description and a subfolder for each trained part."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from egocast.anticipation.choosing import Forecaster
from egocast.anticipation.forecaster import Past
from egocast.anticipation.loading import load_forecaster
from egocast.anticipation.specs import ForecasterSpec
from egocast.core.actions import Taxonomy
from egocast.core.compute import current_device, resolve_precision, steady_precision
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import PrecisionSetting, Settings
from egocast.core.windows import ForecastSettings
from egocast.media.footage import Footage
from egocast.perception.captioner import Captioner
from egocast.perception.extraction import Extractor
from egocast.perception.features import Modality
from egocast.perception.settings import CaptionSettings, FeatureSettings
from egocast.pipeline.prediction import NamedAction, Prediction, TimedAction
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.storage.artifacts import require_format
from egocast.storage.pretrained import Pretrained

PIPELINE_FORMAT = 1


class CaptionerSpec(Settings):
    model: Pretrained
    settings: CaptionSettings


class PipelineSpec(Settings):
    format: int = PIPELINE_FORMAT
    taxonomy: Taxonomy
    precision: PrecisionSetting
    features: FeatureSettings
    encoders: dict[Modality, Pretrained]
    captioner: CaptionerSpec | None
    clips: Clips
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
        self.on_gpu = current_device().type == "cuda"
        self.precision = resolve_precision(self.spec.precision, on_gpu=self.on_gpu)
        self.extractor = Extractor(self.spec.features, self.spec.encoders, self.precision)

    @cached_property
    def recognizer(self) -> Recognizer:
        classifier, action_lm = self.parts["classifier"], self.parts.get("action_lm")
        return Recognizer.load(
            classifier, action_lm, self.spec.rescoring, self.precision, self.spec.clips
        )

    @cached_property
    def captioner(self) -> Captioner | None:
        spec = self.spec.captioner
        return Captioner(spec.model, spec.settings, self.precision) if spec else None

    @cached_property
    def forecaster(self) -> Forecaster:
        spec, precision = self.spec, steady_precision(self.spec.precision, on_gpu=self.on_gpu)
        return load_forecaster(spec.forecaster, self.parts, spec.taxonomy, spec.forecast, precision)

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
        recent = slice(-self.spec.forecast.observed, None)
        captions = (
            self.captioner(replace(footage, spans=footage.spans[recent]), ignore)
            if self.captioner
            else []
        )
        past = Past(
            tuple(recognitions.actions),
            tuple(captions),
            beliefs=recognitions.beliefs.numpy(),
            features=features["video"].clips.mean(1).numpy() if "video" in features else None,
        )
        return Prediction(actions, self.forecast(past))

    def forecast(self, past: Past) -> list[list[NamedAction]]:
        (forecast,) = self.forecaster([past])
        return [
            [NamedAction(**self.spec.taxonomy.names(each)) for each in future]
            for future in forecast.actions
        ]
