"""The stages that train a detector, and that recognise what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter

from egocast.anticipation.forecaster import Past
from egocast.core.progress import Report, Update
from egocast.detection.detector import Detector
from egocast.detection.settings import DetectionSettings
from egocast.detection.training import Annotations, DetectorObjective
from egocast.evaluation.detection import Instance
from egocast.perception.grid import Grid
from egocast.pipeline.finding import Finder
from egocast.recognition.heads import Heads
from egocast.stages.features import StoredFeatures
from egocast.stages.pasts import StoredRecognizer, save_pasts
from egocast.stages.stage import Work, stage
from egocast.stages.starts import Start, starting
from egocast.storage.artifacts import Artifact

INSTANCES = TypeAdapter(list[Instance])


@stage("detector", version=2)
def train_detector(
    work: Work,
    *,
    settings: DetectionSettings,
    grid: Grid,
    heads: Heads,
    dense: Sequence[StoredFeatures],
    videos: Sequence[Annotations],
    seed: int,
    start: Start | None = None,
) -> None:
    def objective() -> DetectorObjective:
        return DetectorObjective(settings, grid, heads, [each.load() for each in dense], videos)

    work.train(starting(start, objective), settings, seed, "fp32")


@dataclass(frozen=True)
class StoredFinder:
    detector: Artifact
    threshold: float
    recognizer: StoredRecognizer
    clips: int

    def load(self) -> Finder:
        detector = Detector(self.detector.folder, self.threshold)
        return Finder(detector, self.recognizer.load(), self.clips)


class Untrimmed(NamedTuple):
    name: str
    dense: StoredFeatures
    seconds: float


@stage("detections", version=2)
def detect_actions(work: Work, *, finder: StoredFinder, videos: Sequence[Untrimmed]) -> None:
    def detect(finder: Finder, video: Untrimmed, report: Report) -> list[Instance]:
        found = finder(video.dense.load(), video.seconds)
        report(Update(advance=video.seconds))
        return (
            Instance.recognized(video.name, found.detections, found.recognitions) if found else []
        )

    work.report(Update(total=sum(video.seconds for video in videos)))
    found = work.executor.map(finder.load, detect, videos, work.report, "small")
    instances = [each for video in found for each in video]
    (work.folder / "detections.json").write_bytes(INSTANCES.dump_json(instances))


def load_detections(artifact: Artifact) -> list[Instance]:
    return INSTANCES.validate_json((artifact.folder / "detections.json").read_bytes())


@stage("detected_pasts", version=2)
def detect_pasts(
    work: Work,
    *,
    finder: StoredFinder,
    videos: Sequence[tuple[StoredFeatures, Sequence[float]]],
    observed: int,
    keeps_features: bool,
) -> None:
    """Find each forecast's past in its video, as if that ended at the given second."""

    def detect(
        finder: Finder, video: tuple[StoredFeatures, Sequence[float]], report: Report
    ) -> list[Past]:
        dense, pasts = video[0].load(), []
        for found in (finder.latest(dense, seconds, observed) for seconds in video[1]):
            features = found.features if found and keeps_features else {}
            pasts.append(Past.recognized(found.recognitions, features) if found else Past(()))
        report(Update(advance=len(pasts)))
        return pasts

    work.report(Update(total=sum(len(ends) for _, ends in videos)))
    save_pasts(work.executor.map(finder.load, detect, videos, work.report, "small"), work.folder)
