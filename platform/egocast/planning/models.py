"""The pretrained models that a job uses."""

from egocast.core.errors import Problems
from egocast.planning.data import Data
from egocast.planning.job import Job
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import Pretrained, pin


def pin_models(job: Job, data: Data, store: Store, problems: Problems) -> dict[str, Pretrained]:
    """Return each model that the job needs, under the setting that names it."""
    has_sound = any(data.has_sound[: None if job.goal == "extract" else len(data.train)])
    models = {}
    for key, name in needed_models(job, has_sound=has_sound).items():
        with problems.collect():
            models[key] = pin(key, name, store)
    return models


def needed_models(job: Job, *, has_sound: bool) -> dict[str, str]:
    """Return the name or folder of each pretrained model, under its setting."""
    extracts = job.needs_features and job.features.path is None
    needed = {
        "features.video_model": extracts and job.modalities != "audio",
        "features.audio_model": extracts and has_sound and job.modalities != "video",
        "retrieval.text_model": job.needs_recognizer and job.recognizer.kind == "retrieval",
        # A pipeline captions new videos, even if those that it trained on came with captions.
        "captions.model": job.needs_captions
        and (job.captions.path is None or job.goal == "pipeline"),
        "exemplars.model": job.needs_text,
        "llm.model": job.needs_text and "palm" in job.forecaster.kinds and job.llm.url is None,
    }
    settings = job.flat()
    return {key: str(settings[key]) for key in needed if needed[key] and settings[key] is not None}
