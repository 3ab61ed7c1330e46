"""The last stages: the metrics and result files, and the pipeline as one folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Action, Future, Span, Taxonomy
from egocast.datasets.dataset import Subsets
from egocast.detection.detector import overlaps
from egocast.evaluation.detection import Instance, detection_metrics
from egocast.evaluation.metrics import (
    accuracies,
    accuracies_apart,
    edit_distances,
    verb_precisions,
    verb_shares,
)
from egocast.evaluation.outputs import (
    Cut,
    Place,
    write_forecasts,
    write_recognitions,
    write_scores,
    write_verbs,
)
from egocast.perception.features import Track
from egocast.pipeline.pipeline import PipelineSpec, save_pipeline
from egocast.recognition.recognitions import Recognitions
from egocast.stages.detection import load_detections
from egocast.stages.features import StoredFeatures
from egocast.stages.forecasting import load_forecasts
from egocast.stages.stage import Work, stage
from egocast.storage.artifacts import Artifact


@dataclass(frozen=True)
class RecognitionTest:
    recognitions: Artifact
    places: Sequence[Place]
    truth: Sequence[Action]
    """Empty if the split has no labels."""
    subsets: Subsets
    also_apart: bool = False
    is_ranked: bool = True
    """False if each segment has an answer and no runners-up."""


@dataclass(frozen=True)
class ForecastTest:
    forecasts: Artifact
    cuts: Sequence[Cut]
    truth: Sequence[Future]
    overlap: float
    """The share of forecasts in which an observed segment runs into the future."""
    asks_for_verbs: bool
    """Score which verbs will happen, instead of the order of the actions."""
    frequent_verbs: tuple[int, ...]
    baselines: Artifact | None = None
    """None for forecasts made elsewhere, whose pasts are not known."""
    detected: Artifact | None = None
    """The same forecasts, from segments that were detected."""


@dataclass(frozen=True)
class DetectionTest:
    detections: Artifact
    truth: Sequence[Instance]
    withheld: Mapping[str, Sequence[Span]]
    """Each video's segments in other splits. Finding them is neither right nor wrong."""


@stage("evaluation", version=2)
def evaluate(
    work: Work,
    taxonomy: Taxonomy,
    recognition: RecognitionTest | None,
    forecast: ForecastTest | None = None,
    detection: DetectionTest | None = None,
) -> None:
    metrics = _score_recognitions(work, taxonomy, recognition) if recognition else {}
    if detection:
        metrics |= _score_detections(work, taxonomy, detection)
    if forecast:
        metrics |= _score_forecasts(work, taxonomy, forecast)
    (work.folder / "metrics.json").write_text(json.dumps(metrics, indent=2))


@stage("pipeline", version=1)
def assemble_pipeline(work: Work, *, spec: PipelineSpec, parts: Mapping[str, Artifact]) -> None:
    save_pipeline(spec, {name: part.folder for name, part in parts.items()}, work.folder)


@stage("listing", version=1)
def list_features(
    work: Work, recordings: Sequence[tuple[str, Sequence[Span]]], features: Sequence[StoredFeatures]
) -> None:
    """Say which file holds the features of which segments, as paths within the store's home."""

    def file(track: Artifact) -> str:
        return Track.file(Path(*track.location.parts[-4:])).as_posix()

    listing = [
        {"name": name, "segments": spans}
        | {modality: file(track) for modality, track in stored.tracks.items()}
        for (name, spans), stored in zip(recordings, features, strict=True)
    ]
    (work.folder / "features.json").write_text(json.dumps(listing))


def _score_recognitions(work: Work, taxonomy: Taxonomy, test: RecognitionTest) -> dict[str, float]:
    recognitions = Recognitions.load(test.recognitions.folder)
    rows = zip(test.places, recognitions.actions, recognitions.scores, strict=True)
    write_recognitions(work.folder / "recognitions.csv", rows, taxonomy)
    if test.is_ranked:
        write_scores(work.folder / "scores.npz", recognitions, taxonomy)
    if not test.truth:
        return {}
    videos = [place.video for place in test.places]
    metrics = accuracies(recognitions, test.truth, videos, test.subsets)
    if not test.is_ranked:
        metrics = {name: value for name, value in metrics.items() if not name.endswith("top5")}
    if test.also_apart:
        metrics |= accuracies_apart(recognitions, test.truth)
    return _grouped("recognition", metrics)


def _score_detections(work: Work, taxonomy: Taxonomy, test: DetectionTest) -> dict[str, float]:
    own: dict[str, list[Span]] = {video: [] for video in test.withheld}
    for each in test.truth:
        own[each.video].append(each.span)
    found = [
        each
        for each in load_detections(test.detections)
        if not test.withheld[each.video]
        or overlaps(each.span, test.withheld[each.video]).max()
        <= overlaps(each.span, own[each.video]).max(initial=0)
    ]
    rows = (
        (Place(each.video, *each.span), each.action, round(each.scores[-1], 4)) for each in found
    )
    write_recognitions(work.folder / "detections.csv", rows, taxonomy)
    return _grouped("detection", detection_metrics(found, test.truth)) if test.truth else {}


def _score_forecasts(work: Work, taxonomy: Taxonomy, test: ForecastTest) -> dict[str, float]:
    def score(file_name: str, group: str, answers: NDArray[Any]) -> dict[str, float]:
        are_futures, path = answers.ndim > 2, work.folder / f"{file_name}.jsonl"
        is_made = answers[:, 0, 0, 0] >= 0 if are_futures else np.ones(len(answers), bool)
        write = write_forecasts if are_futures else write_verbs
        write(path, compress(test.cuts, is_made), answers[is_made], taxonomy)
        if not test.truth:
            return {}
        if test.asks_for_verbs:
            shares = verb_shares(answers, len(taxonomy.verbs)) if are_futures else answers
            return _grouped(group, verb_precisions(shares, test.truth, test.frequent_verbs))
        return _grouped(group, edit_distances(answers, truth, also_first=group == "forecast"))

    truth = np.array([] if test.asks_for_verbs else test.truth)
    answers, repaired = load_forecasts(test.forecasts)
    metrics = score(
        "forecasts", "future_verbs" if test.asks_for_verbs else "forecast", *answers.values()
    )
    if test.detected and test.truth:
        (detected,) = load_forecasts(test.detected)[0].values()
        metrics |= _grouped("forecast/detected", edit_distances(detected, truth, also_first=False))
    if test.baselines:
        for kind, forecasts in sorted(load_forecasts(test.baselines)[0].items()):
            metrics |= score(f"baseline_{kind}", f"baseline/{kind}", forecasts)
        metrics["forecast/repaired"] = repaired
    return metrics | {"forecast/overlap": test.overlap}


def _grouped(group: str, metrics: Mapping[str, float]) -> dict[str, float]:
    return {f"{group}/{name}": value for name, value in metrics.items()}
