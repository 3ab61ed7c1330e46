"""A trained pipeline: a folder with a description and a subfolder for each trained part."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from egocast.anticipation.choosing import Forecaster
from egocast.anticipation.forecaster import Past
from egocast.anticipation.loading import load_forecaster
from egocast.anticipation.specs import ForecasterSpec
from egocast.core.actions import Taxonomy
from egocast.core.compute import current_device, resolve_precision
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import PrecisionSetting, Settings
from egocast.core.windows import ForecastSettings
from egocast.detection.detector import Detection, Detector
from egocast.media.footage import Footage
from egocast.perception.captioner import Captioner
from egocast.perception.extraction import Extractor
from egocast.perception.features import Features, Modality
from egocast.perception.settings import CaptionSettings, FeatureSettings
from egocast.pipeline.finding import Finder, Found
from egocast.pipeline.prediction import NamedAction, Prediction, TimedAction
from egocast.recognition.recognitions import Recognitions
from egocast.recognition.recognizer import Recognizer
from egocast.recognition.settings import Clips, RescoringSettings
from egocast.storage.artifacts import require_format
from egocast.storage.extensions import Extension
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
    encoders: dict[Modality, Extension | Pretrained]
    captioner: CaptionerSpec | None
    clips: Clips
    rescoring: RescoringSettings
    forecast: ForecastSettings
    forecaster: ForecasterSpec
    keeps_features: bool = False
    """Whether the forecaster reads the features of a past."""
    detection_threshold: float | None = None
    """None if it has no detector."""
    trained_on: tuple[str, ...] = ()
    """The digests of the videos that it learnt from and was not scored on."""


def save_pipeline(spec: PipelineSpec, parts: Mapping[str, Path], folder: Path) -> None:
    """A model on the Hub is named by its revision. One in a folder, or a class, is taken along."""
    (folder / "pipeline.json").write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    for name, part in parts.items():
        shutil.copytree(part, folder / name)
    for modality, encoder in spec.encoders.items():
        if isinstance(encoder, Extension):
            encoder.save(folder / f"{modality}_encoder")
    for model in _folder_models(spec.model_dump()):
        source, copy = Pretrained(**model).fetch(), folder / "models" / model["revision"]
        shutil.copytree(source, copy, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)


def read_spec(folder: Path) -> PipelineSpec:
    """Return a pipeline's description, which names the models that it took along where they are."""
    description = json.loads((folder / "pipeline.json").read_bytes())
    require_format(description["format"], PIPELINE_FORMAT, folder)
    for model in _folder_models(description):
        model["name"] = str(folder / "models" / model["revision"])
    for modality in description["encoders"]:
        if Extension.is_saved_in(saved := folder / f"{modality}_encoder"):
            description["encoders"][modality] = Extension.saved_in(saved)
    return PipelineSpec.model_validate(description)


def _folder_models(tree: object) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and tree.get("is_folder"):
        yield tree
    elif isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _folder_models(branch)


class Pipeline:
    """Video in, actions and futures out. Each model is loaded when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.spec = read_spec(folder)
        self.parts = {part.name: part for part in folder.iterdir() if part.is_dir()}
        on_gpu = current_device().type == "cuda"
        self.precision = resolve_precision(self.spec.precision, on_gpu=on_gpu)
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
        spec, precision = self.spec, self.precision
        return load_forecaster(spec.forecaster, self.parts, spec.taxonomy, spec.forecast, precision)

    @cached_property
    def finder(self) -> Finder:
        self.require_models(detect=True)
        detector = Detector(self.parts["detector"], self.spec.detection_threshold or 0)
        return Finder(detector, self.recognizer, self.spec.features.clips)

    def require_models(self, *, detect: bool) -> None:
        if not self.spec.encoders:
            raise EgocastError(
                "This pipeline was trained on imported features, so it has no encoder for video."
            )
        if detect and self.spec.detection_threshold is None:
            raise EgocastError("This pipeline has no detector; give it a table of segments.")

    def predict(
        self, footage: Footage, report: Report = ignore, *, detect: bool = False
    ) -> Prediction:
        """Recognise the footage's segments, or `detect` its own, and forecast what follows."""
        actions, past = self.observe(
            footage, self.perceive(footage, report, detect=detect), detect=detect
        )
        return Prediction(
            actions, self.forecast(self.caption(footage, actions, past)) if past else []
        )

    def perceive(self, footage: Footage, report: Report = ignore, *, detect: bool) -> Features:
        """Return dense features to `detect` in, or else those of the footage's segments."""
        self.require_models(detect=detect)
        extractor, has_sound = self.extractor, footage.info.has_sound
        modalities = [name for name in self.spec.encoders if name == "video" or has_sound]
        count = (
            extractor.grid.count(footage.info.duration_seconds) if detect else len(footage.spans)
        )
        report(Update(total=count * len(modalities)))
        extract = extractor.extract_dense if detect else extractor.extract
        return extract(footage, modalities, report) if count else {}

    def observe(
        self, footage: Footage, features: Features, *, detect: bool
    ) -> tuple[list[TimedAction], Past | None]:
        found = None
        if detect:
            found = self.finder(features, footage.info.duration_seconds)
        elif footage.spans:
            given = [Detection(span, score=1) for span in footage.spans]
            found = Found(given, features, self.recognizer.recognize(features, len(given)))
        if found is None:
            return [], None
        return self.name(found.detections, found.recognitions), self.past(found)

    def past(self, found: Found) -> Past:
        features = found.features if self.spec.keeps_features else {}
        return Past.recognized(found.recognitions, features)

    def caption(self, footage: Footage, actions: Sequence[TimedAction], past: Past) -> Past:
        """Add the captions of the last actions, if the forecaster reads any."""
        if self.captioner is None:
            return past
        spans = tuple((each.start, each.stop) for each in actions[-self.spec.forecast.observed :])
        return replace(past, captions=tuple(self.captioner(replace(footage, spans=spans), ignore)))

    def name(
        self, detections: Sequence[Detection], recognitions: Recognitions
    ) -> list[TimedAction]:
        rows = zip(detections, recognitions.actions, recognitions.scores, strict=True)
        return [
            TimedAction(
                start, stop, **self.spec.taxonomy.names(action), score=round(sure * score, 4)
            )
            for ((start, stop), sure), action, score in rows
        ]

    def read_past(self, actions: Sequence[Mapping[str, str]]) -> Past:
        """Each action has a `verb` and a `noun`, and a `caption` if the forecaster reads any."""
        labels = tuple(self.spec.taxonomy.find(each["verb"], each["noun"]) for each in actions)
        if not self.spec.captioner:
            return Past(labels)
        recent = actions[-self.spec.forecast.observed :]
        if not all("caption" in each for each in recent):
            raise EgocastError("This pipeline's prompts have captions; give each action a caption.")
        return Past(labels, tuple(each["caption"] for each in recent))

    def forecast(self, past: Past) -> list[list[NamedAction]]:
        (forecast,) = self.forecaster([past])
        return [
            [NamedAction(**self.spec.taxonomy.names(each)) for each in future]
            for future in forecast.actions
        ]
