"""All the settings of a job."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from egocast.anticipation.settings import (
    CompactSettings,
    ExemplarSettings,
    ForecasterSettings,
    LLMSettings,
    LoRASettings,
)
from egocast.core.locations import Location, LocationSetting, locate
from egocast.core.settings import Fraction, PrecisionSetting, Settings
from egocast.core.windows import ForecastSettings
from egocast.datasets.dataset import DatasetSettings
from egocast.detection.settings import DetectionSettings
from egocast.perception.settings import CaptionSettings, FeatureSettings
from egocast.recognition.settings import (
    ActionLMSettings,
    MTCNSettings,
    RecognizerSettings,
    RescoringSettings,
    RetrievalSettings,
    VotingSettings,
)

Goal = Literal["pipeline", "mtcn", "action-lm", "extract", "forecast", "future-verbs"]
FORECASTING = ("pipeline", "forecast", "future-verbs")
WHOLE_PAST = 2**31


def _past(value: object) -> object:
    if value in ("recognized", "labels"):
        return value
    if value is None or (isinstance(file := locate(value), Path) and not file.is_file()):
        raise ValueError("it should be 'recognized', 'labels' or a file of recognitions")
    return file


PastSetting = Annotated[
    Literal["recognized", "labels"] | Location,
    PlainValidator(_past, json_schema_input_type=str),
    PlainSerializer(str, when_used="json"),
]


class Job(Settings):
    goal: Goal = "pipeline"
    """What the job makes. Each goal has a shipped job of its name."""
    name: str = "pipeline"
    """Names the run, and the pipeline that it registers."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Of every random choice, in training and in forecasts."""
    workers: PositiveInt = 1
    """Processes that share each stage's extraction or training."""
    gpus_per_worker: Fraction | None = None
    """1, or a fraction to share a GPU. Unset, 1 if this machine has one."""
    precision: PrecisionSetting = "auto"
    """`auto` is bf16 on a GPU or a CPU with instructions for it, and fp32 elsewhere."""
    checkpoint_minutes: PositiveFloat = 10
    """Between the checkpoints of a training stage, beside those at the ends of epochs."""
    past: PastSetting = "recognized"
    """What the evaluated forecasts start from. It may be a table of recognitions made elsewhere."""
    init_from: str | None = None
    """A registered pipeline, `NAME` or `NAME:VERSION`, whose weights training starts from."""
    init_rate: Fraction = 0.03
    """The share of each learning rate at which those weights change. New classes get all of it."""
    evaluate: str | None = None
    """A registered pipeline to score as it is, training nothing. `egocast evaluate` sets this."""
    score: LocationSetting | None = None
    """A file of recognitions or forecasts to score, running no model. `egocast score` sets this."""

    dataset: DatasetSettings = DatasetSettings()
    features: FeatureSettings = FeatureSettings()
    captions: CaptionSettings = CaptionSettings()
    recognizer: RecognizerSettings = RecognizerSettings()
    mtcn: MTCNSettings = MTCNSettings()
    voting: VotingSettings = VotingSettings()
    retrieval: RetrievalSettings = RetrievalSettings()
    action_lm: ActionLMSettings = ActionLMSettings()
    rescoring: RescoringSettings = RescoringSettings()
    detection: DetectionSettings = DetectionSettings()
    forecast: ForecastSettings = ForecastSettings()
    forecaster: ForecasterSettings = ForecasterSettings()
    compact: CompactSettings = CompactSettings()
    exemplars: ExemplarSettings = ExemplarSettings()
    llm: LLMSettings = LLMSettings()
    lora: LoRASettings = LoRASettings()

    @field_validator("name")
    @classmethod
    def _name_can_be_registered(cls, name: str) -> str:
        if not (name.isprintable() and re.fullmatch(r"\w[^/\\:'\"%]{0,99}", name)):
            raise ValueError(
                "use up to 100 characters, starting with a letter or digit, without slashes, "
                "quotes, : or %"
            )
        return unicodedata.normalize("NFC", name)

    def conflicts(self) -> Iterator[str]:
        """Yield a message for each pair of settings that cannot work together."""
        if self.lora.strategy == "zero3" and self.llm.quantization != "none":
            yield (
                "lora.strategy is zero3, which cannot shard weights with "
                f"llm.quantization={self.llm.quantization}; use ddp or zero2, or no quantization."
            )
        if self.recognizer.kind != "mtcn" and self.mtcn.checkpoint:
            yield f"mtcn.checkpoint is set, but recognizer.kind is {self.recognizer.kind}."
        if self.rescoring.neighbours == "labels" and self.goal != "mtcn":
            yield "rescoring.neighbours is 'labels', which only the mtcn job can use."
        if self.forecaster.kind == "verbs" and self.goal != "future-verbs":
            yield "forecaster.kind is 'verbs', which gives no futures; use the future-verbs job."
        if self.compact.sees == "features" and self.modalities == "audio":
            yield "compact.sees is 'features', which are the video's, but mtcn.modalities is audio."
        starts = [key for key in ("init_from", "evaluate", "score") if getattr(self, key)]
        if starts and (self.mtcn.checkpoint or self.action_lm.checkpoint):
            starts.append("mtcn.checkpoint" if self.mtcn.checkpoint else "action_lm.checkpoint")
        if len(starts) > 1:
            yield f"{' and '.join(starts)} are set together; keep one."
        elif starts and self.goal == "extract":
            yield f"{starts[0]} is set, but the extract job trains and scores nothing."
        if self.score and self.goal == "pipeline":
            yield "score is set, which the pipeline job cannot do; use `egocast score`."

    @property
    def trains(self) -> bool:
        return not (self.evaluate or self.score)

    @property
    def needs_recognizer(self) -> bool:
        recognizes_pasts = self.goal in FORECASTING and self.past == "recognized"
        return not self.score and (self.goal in ("pipeline", "mtcn") or recognizes_pasts)

    @property
    def needs_forecaster(self) -> bool:
        return not self.score and self.goal in FORECASTING

    @property
    def detects(self) -> bool:
        return self.goal == "pipeline" and self.detection.enabled

    @property
    def needs_features(self) -> bool:
        return self.needs_recognizer or self.goal == "extract"

    @property
    def needs_text(self) -> bool:
        """Whether the forecaster puts pasts into words."""
        kinds = self.forecaster.kinds
        by_text = "retrieve" in kinds and self.forecaster.retrieve_by == "text"
        return self.needs_forecaster and ("palm" in kinds or by_text)

    @property
    def observed(self) -> int:
        """The most past actions that any forecaster of this job sees."""
        if self.forecaster.kind == "verbs":
            return WHOLE_PAST
        own = self.compact.observed if "compact" in self.forecaster.kinds else None
        return max(self.forecast.observed, own or 0)

    @property
    def keeps_features(self) -> bool:
        """Whether the forecaster reads the features of a past."""
        return self.compact.sees == "features"

    @property
    def needs_captions(self) -> bool:
        return self.needs_text and self.llm.prompt != "actions"

    @property
    def needs_videos(self) -> bool:
        return (self.needs_features and self.features.path is None) or (
            self.needs_captions and self.captions.path is None
        )

    @property
    def modalities(self) -> str:
        sees_only = self.recognizer.kind in ("voting", "retrieval")
        return "video" if sees_only else self.mtcn.modalities

    def gpus_each(self, *, has_gpu: bool) -> float:
        return float(has_gpu) if self.gpus_per_worker is None else self.gpus_per_worker

    def flat(self) -> dict[str, object]:
        """Return the settings under the dotted keys that users type."""
        return dict(flatten(self.model_dump(mode="json")))


def flatten(tree: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
