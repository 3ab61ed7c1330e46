"""A job's stages, in the order that they run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from egocast.core.actions import Recording
from egocast.core.settings import Precision
from egocast.planning.data import Data
from egocast.planning.job import Job
from egocast.planning.origin import Origin
from egocast.stages.results import DetectionTest, ForecastTest, RecognitionTest, evaluate
from egocast.stages.stage import Stage
from egocast.stages.starts import Start
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.extensions import Extension
from egocast.storage.identity import identify
from egocast.storage.pretrained import Pretrained


@dataclass
class Plan:
    job: Job
    data: Data
    models: Mapping[str, Pretrained]
    store: Store
    precision: Precision
    gpus_per_worker: float
    origin: Origin | None = None
    """The pipeline that `job.evaluate` or `job.init_from` names."""
    stages: list[Stage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the user should know before the job runs."""
    recognition_test: RecognitionTest | None = None
    forecast_test: ForecastTest | None = None
    detection_test: DetectionTest | None = None

    def add(self, stage: Stage) -> Artifact:
        """A stage that several others need is added once."""
        if stage.name not in self:
            self.stages.append(stage)
        return stage.artifact

    def add_evaluation(
        self,
        recognition: RecognitionTest | None,
        forecast: ForecastTest | None = None,
        detection: DetectionTest | None = None,
    ) -> None:
        self.recognition_test, self.forecast_test = recognition, forecast
        self.detection_test = detection
        self.add(evaluate(self.store, self.data.dataset.taxonomy, recognition, forecast, detection))

    @property
    def scored(self) -> Origin | None:
        """The pipeline whose parts take the place of training."""
        return self.origin if self.job.evaluate else None

    @property
    def examples(self) -> Sequence[Recording]:
        """The recordings that retrieval draws on, even where nothing is trained."""
        return self.data.train or self.data.set_aside

    def start(self, part: str) -> Start | None:
        """Return the weights that the training of this part starts from, if any."""
        if self.origin is None or part not in self.origin.parts:
            return None
        before, now = self.origin.spec.taxonomy, self.data.dataset.taxonomy
        return Start(self.origin.parts[part], before, now, self.job.init_rate)

    def extension(self, name: str) -> Extension:
        extension = self.models[name]
        assert isinstance(extension, Extension)
        return extension

    def __contains__(self, name: str) -> bool:
        return any(stage.name == name for stage in self.stages)

    def __getitem__(self, name: str) -> Artifact:
        """Return the artifact of the stage of this name."""
        return {stage.name: stage for stage in self.stages}[name].artifact

    @property
    def summary(self) -> str:
        job, taxonomy = self.job, self.data.dataset.taxonomy
        training = f"{_size(self.data.train)} for training, " if job.trains else ""
        return (
            f"{job.evaluate or job.name}: "
            f"{len(taxonomy.verbs)} verbs, {len(taxonomy.nouns)} nouns; "
            f"{training}{_size(self.data.evaluated)} for evaluation."
        )

    @property
    def data_identity(self) -> str:
        """A hash of the labels, the times, the videos' content and whatever is imported."""
        rows = [(each.name, each.spans, each.actions) for each in self.data.recordings]
        videos = self.data.digests(self.store)
        features = [stage.identity for stage in self.stages if stage.name == "features"]
        imported = (features if self.job.features.path else [], self.data.captions)
        return identify(self.data.dataset.taxonomy, len(self.data.train), rows, videos, imported)

    @property
    def trained_on(self) -> tuple[str, ...]:
        """The digests of the videos that it learns from and is not scored on, and its origin's."""
        train, evaluated = self.data.digests(self.store)
        learnt = set(chain(*train)) - set(chain(*evaluated))
        return tuple(sorted(learnt.union(self.origin.spec.trained_on if self.origin else ())))

    @property
    def test_identity(self) -> str:
        """A hash of what the metrics are measured on, and how. What was trained has no part."""
        data, names = self.data, cache(self.data.dataset.taxonomy.names)
        rows = [(each.name, each.spans, list(map(names, each.actions))) for each in data.evaluated]
        _, videos = data.digests(self.store)
        past = past if isinstance(past := self.job.past, str) else self.store.digest(past)
        return identify(rows, videos, self.job.forecast, past)


def _size(recordings: Sequence[Recording]) -> str:
    segments = sum(len(recording.segments) for recording in recordings)
    return f"{segments:,} segments of {len(recordings):,} video{'s' * (len(recordings) != 1)}"
