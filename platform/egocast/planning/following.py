"""Fitting a job and its data to the registered pipeline that it scores or fine-tunes."""

from collections.abc import Iterator
from dataclasses import replace

from egocast.core.class_names import is_class_name
from egocast.core.errors import EgocastError, some
from egocast.planning.classes import in_known_classes, with_known_classes
from egocast.planning.data import Data
from egocast.planning.extensions import own_classes
from egocast.planning.job import Job
from egocast.planning.origin import Origin
from egocast.storage.artifacts import Store


def follow_origin(job: Job, data: Data, origin: Origin, store: Store) -> tuple[Job, Data]:
    if job.needs_features and not (job.features.path or origin.spec.encoders):
        raise EgocastError(
            f"{origin.reference} was trained on imported features; set features.path to such."
        )
    known, data = origin.spec.taxonomy, _without_learnt_videos(data, origin, store)
    if job.init_from:
        data = replace(data, notes=[*data.notes, *_fine_tuning_notes(job, origin)])
        return job, with_known_classes(data, known, is_open=job.dataset.kind == "table")
    if "detector" not in origin.parts:
        detection = job.detection.model_copy(update={"enabled": False})
        job = job.model_copy(update={"detection": detection})
    return job, in_known_classes(data, known, origin.reference)


def _without_learnt_videos(data: Data, origin: Origin, store: Store) -> Data:
    """They are known by their content, under any name."""
    learnt, (_, evaluated) = set(origin.spec.trained_on), data.digests(store)
    is_new = [learnt.isdisjoint(files) for files in evaluated]
    if all(is_new):
        return data
    names = some([each.name for each, new in zip(data.evaluated, is_new, strict=True) if not new])
    outcome = "so the figures are optimistic"
    if any(is_new):
        data, outcome = data.evaluating(is_new), "so only the other videos are scored"
    note = f"{origin.reference} was trained on {names}, {outcome}."
    return replace(data, notes=[*data.notes, note])


def _fine_tuning_notes(job: Job, origin: Origin) -> Iterator[str]:
    yield f"Training starts from {origin.reference}."
    if carried := [name for name in own_classes(job) if name in origin.models(job)]:
        yield f"The source of {some(carried)} is that of {origin.reference}, not that of today."
    kinds = job.forecaster.kinds if job.needs_forecaster else ()
    afresh = {
        "the retrieval recogniser": job.needs_recognizer and job.recognizer.kind == "retrieval",
        "the n-grams": job.action_lm.kind == "ngram",
        "the exemplars": "palm" in kinds or "retrieve" in kinds,
        **{kind: is_class_name(kind) for kind in kinds},
    }
    if names := [name for name in afresh if afresh[name]]:
        yield f"These come from the new videos alone: {', '.join(names)}."
