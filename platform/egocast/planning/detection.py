"""Planning the stages that find segments."""

from collections.abc import Sequence

from egocast.core.actions import Recording, Span
from egocast.detection.settings import DetectionSettings
from egocast.detection.training import Annotations
from egocast.evaluation.detection import Instance
from egocast.planning.features import DenseFeatures
from egocast.planning.observation import Asked
from egocast.planning.plan import Plan
from egocast.planning.recognition import PlannedRecognizer
from egocast.recognition.heads import Heads
from egocast.stages import detection
from egocast.stages.detection import StoredFinder, Untrimmed
from egocast.stages.results import DetectionTest
from egocast.storage.artifacts import Artifact


def plan_finder(plan: Plan, recognizer: PlannedRecognizer, dense: DenseFeatures) -> StoredFinder:
    detector = plan.scored.parts["detector"] if plan.scored else _train_detector(plan, dense)
    job = plan.job
    return StoredFinder(detector, job.detection.threshold, recognizer.stored, job.features.clips)


def _train_detector(plan: Plan, dense: DenseFeatures) -> Artifact:
    job, taxonomy = plan.job, plan.data.dataset.taxonomy
    videos = [
        Annotations(each.spans, each.actions, withheld)
        for each, withheld in zip(plan.data.train, _withheld(plan, plan.data.train), strict=True)
    ]
    detector = detection.train_detector(
        plan.store,
        settings=job.detection.model_copy(update={"threshold": DetectionSettings().threshold}),
        grid=dense.grid,
        heads=Heads(len(taxonomy.verbs), len(taxonomy.nouns)),
        dense=dense.train,
        videos=videos,
        seed=job.seed,
        start=plan.start("detector"),
    )
    return plan.add(detector)


def plan_detection_test(plan: Plan, finder: StoredFinder, dense: DenseFeatures) -> DetectionTest:
    evaluated = plan.data.evaluated
    names = [each.name for each in evaluated]
    videos = list(map(Untrimmed, names, dense.evaluated, dense.evaluated_seconds))
    return DetectionTest(
        plan.add(detection.detect_actions(plan.store, finder=finder, videos=videos)),
        truth=[
            Instance(each.name, segment.span, segment.action)
            for each in evaluated
            for segment in each.segments
            if segment.action
        ],
        withheld=dict(zip(names, _withheld(plan, evaluated), strict=True)),
    )


def plan_detected_pasts(
    plan: Plan, finder: StoredFinder, dense: DenseFeatures, asked: Sequence[Asked]
) -> Artifact:
    """A video is cut where the observed segments end, or with `strict` where the future starts."""
    job, videos = plan.job, []
    for each in asked:
        segments, ends = each.recording.segments, []
        for question in each.questions:
            end = max(segments[at].stop_seconds for at in question.seen[-job.forecast.observed :])
            ends.append(
                min(end, question.horizon_seconds(each.recording)) if job.forecast.strict else end
            )
        videos.append((dense.evaluated[each.number], ends))
    stage = detection.detect_pasts(
        plan.store,
        finder=finder,
        videos=videos,
        observed=job.observed,
        keeps_features=job.keeps_features,
    )
    return plan.add(stage)


def _withheld(plan: Plan, recordings: Sequence[Recording]) -> list[list[Span]]:
    """Return the segments that each recording's video has in other splits."""
    videos: dict[str, list[Recording]] = {}
    for split in plan.data.dataset.splits.values():
        for each in split:
            videos.setdefault(each.name, []).append(each)
    return [
        [
            span
            for other in videos[each.name]
            if other.segments[0].origin != each.segments[0].origin
            for span in other.spans
        ]
        for each in recordings
    ]
