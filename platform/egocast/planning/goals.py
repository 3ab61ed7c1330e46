"""Which stages each kind of job needs."""

from collections.abc import Mapping

from egocast.core.compute import resolve_precision
from egocast.core.errors import EgocastError
from egocast.pipeline.pipeline import CaptionerSpec, PipelineSpec
from egocast.planning.anticipation import PlannedForecaster, plan_forecaster
from egocast.planning.data import Data
from egocast.planning.detection import plan_detection_test, plan_finder
from egocast.planning.features import plan_captions, plan_features
from egocast.planning.following import follow_origin
from egocast.planning.forecast_test import plan_forecast_test
from egocast.planning.job import Job
from egocast.planning.origin import Origin
from egocast.planning.plan import Plan
from egocast.planning.recognition import (
    PlannedRecognizer,
    plan_language_model_test,
    plan_recognition_test,
    plan_recognizer,
)
from egocast.planning.scoring import plan_scoring
from egocast.recognition.checkpoints import Checkpoint
from egocast.stages.detection import StoredFinder
from egocast.stages.results import assemble_pipeline, list_features
from egocast.storage.artifacts import Store
from egocast.storage.cache import local_file
from egocast.storage.pretrained import Pretrained

USUAL_RATE = 4.0


def make_plan(
    job: Job,
    data: Data,
    models: Mapping[str, Pretrained],
    store: Store,
    *,
    has_gpu: bool,
    origin: Origin | None,
) -> Plan:
    """`has_gpu` says whether the workers have one, which the driver of a cluster may not."""
    gpus = job.gpus_each(has_gpu=has_gpu)
    precision = resolve_precision(job.precision, on_gpu=gpus > 0)
    if origin:
        job, data = follow_origin(job, data, origin, store)
    job = _add_grid(_follow_checkpoints(job), data)
    plan = Plan(job, data, models, store, precision, gpus, origin, notes=list(data.notes))
    if job.score:
        plan_scoring(plan, job.score)
        return plan
    if job.goal != "extract" and not all(recording.actions for recording in data.evaluated):
        plan.notes.append("The evaluated split has no labels, so it is predicted but not scored.")
    match job.goal:
        case "extract":
            features = plan_features(plan)
            rows = [(recording.name, recording.spans) for recording in data.recordings]
            plan.add(list_features(store, rows, features.train + features.evaluated))
        case "action-lm":
            plan.add_evaluation(plan_language_model_test(plan))
        case "mtcn":
            recognizer = plan_recognizer(plan, plan_features(plan))
            plan.add_evaluation(plan_recognition_test(plan, recognizer))
        case "forecast" | "future-verbs":
            _plan_forecast(plan)
        case "pipeline":
            _plan_pipeline(plan)
    return plan


def _plan_forecast(plan: Plan) -> None:
    recognizer = plan_recognizer(plan, plan_features(plan)) if plan.job.needs_recognizer else None
    recognition_test = plan_recognition_test(plan, recognizer) if recognizer else None
    captions = plan_captions(plan)
    gives_futures = plan.job.forecaster.kind != "verbs"
    forecaster = plan_forecaster(plan, recognizer, captions) if gives_futures else None
    forecast_test = plan_forecast_test(plan, recognizer, forecaster, captions)
    if forecast_test is None:
        raise EgocastError(f"There is nothing to forecast: {_too_short(plan.job)}.")
    plan.add_evaluation(recognition_test, forecast_test)


def _plan_pipeline(plan: Plan) -> None:
    job = plan.job
    recognizer = plan_recognizer(plan, plan_features(plan))
    recognition_test = plan_recognition_test(plan, recognizer)
    finder = detection_test = None
    if job.detects and (dense := recognizer.features.dense):
        finder = plan_finder(plan, recognizer, dense)
        detection_test = plan_detection_test(plan, finder, dense)
    elif job.detects:
        plan.notes.append("There is no detector: it needs whole videos, or an array for each.")
    captions = plan_captions(plan)
    forecaster = plan_forecaster(plan, recognizer, captions)
    forecast_test = plan_forecast_test(plan, recognizer, forecaster, captions, finder)
    if forecast_test is None:
        plan.notes.append(f"Forecasts are not scored: {_too_short(job)}.")
    plan.add_evaluation(recognition_test, forecast_test, detection_test)
    if not plan.scored:
        _plan_assembly(plan, recognizer, finder, forecaster, has_captions=bool(captions))


def _plan_assembly(
    plan: Plan,
    recognizer: PlannedRecognizer,
    finder: StoredFinder | None,
    forecaster: PlannedForecaster,
    *,
    has_captions: bool,
) -> None:
    job = plan.job
    if not recognizer.features.encoders:
        plan.notes.append(
            "The features are imported, so the pipeline cannot read a video, "
            "and serves forecasts only."
        )
    if has_captions and job.captions.path:
        plan.notes.append(f"The pipeline will caption new videos with {job.captions.model}.")
    spec = PipelineSpec(
        taxonomy=plan.data.dataset.taxonomy,
        precision=job.precision,
        features=job.features,
        encoders=recognizer.features.encoders,
        captioner=CaptionerSpec(model=plan.models["captions.model"], settings=job.captions)
        if has_captions
        else None,
        clips=job.recognizer.clips,
        rescoring=job.rescoring,
        forecast=job.forecast.shape,
        forecaster=forecaster.spec,
        keeps_features=job.keeps_features,
        detection_threshold=finder.threshold if finder else None,
        trained_on=plan.trained_on,
    )
    parts = {"classifier": recognizer.stored.classifier, **forecaster.parts}
    if recognizer.stored.action_lm:
        parts["action_lm"] = recognizer.stored.action_lm
    if finder:
        parts["detector"] = finder.detector
    plan.add(assemble_pipeline(plan.store, spec=spec, parts=parts))


def _too_short(job: Job) -> str:
    if job.goal == "future-verbs":
        return "no evaluated video has three segments on either side of a cut"
    needed = job.forecast.observed + job.forecast.length
    return f"no evaluated video has forecast.observed + forecast.length = {needed} segments"


def _add_grid(job: Job, data: Data) -> Job:
    """A detector needs features all through a video, which the recogniser then shares."""
    if job.features.rate or job.features.path or not (job.detects and data.has_whole_videos):
        return job
    return job.model_copy(update={"features": job.features.model_copy(update={"rate": USUAL_RATE})})


def _follow_checkpoints(job: Job) -> Job:
    """Take each model's sizes from its checkpoint, so that the run records what really ran."""
    mtcn, action_lm, recognizer = job.mtcn, job.action_lm, job.recognizer
    if mtcn.checkpoint:
        mtcn = Checkpoint(local_file(mtcn.checkpoint)).mtcn_settings(mtcn)
        if mtcn.summary == "verb_noun" and "clips" not in recognizer.model_fields_set:
            recognizer = recognizer.model_copy(update={"clips": "together"})  # As its authors do.
    if action_lm.checkpoint:
        action_lm = Checkpoint(local_file(action_lm.checkpoint)).action_lm_settings(action_lm)
    return job.model_copy(update={"mtcn": mtcn, "action_lm": action_lm, "recognizer": recognizer})
