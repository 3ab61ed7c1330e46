"""The pretrained models that a job uses."""

from pathlib import Path
from typing import TYPE_CHECKING

from egocast.core.class_names import is_class_name
from egocast.core.errors import Problems
from egocast.planning.data import Data
from egocast.planning.extensions import blaming, own_classes, search_folders
from egocast.planning.job import Job
from egocast.storage.artifacts import Store
from egocast.storage.extensions import Extension
from egocast.storage.pretrained import Pretrained, pin

if TYPE_CHECKING:
    from egocast.planning.origin import Origin


def pin_models(
    job: Job,
    data: Data,
    store: Store,
    problems: Problems,
    job_file: Path,
    origin: "Origin | None",
) -> dict[str, Pretrained]:
    """Return each model that the job needs, under the setting that names it.

    A recogniser or forecaster of the user's own is under its name. Whatever the job has in common
    with its origin is the origin's, to the revision.
    """
    known = origin.models(job) if origin else {}
    has_sound = any(data.has_sound[: None if job.goal == "extract" else len(data.train)])
    has_sound = "features.audio_model" in known if job.evaluate else has_sound
    names = _named_models(job, has_sound=has_sound)
    kinds = [job.recognizer.kind] if job.needs_recognizer else []
    kinds += job.forecaster.kinds if job.needs_forecaster else ()
    names |= {kind: kind for kind in kinds if is_class_name(kind)}

    models = {key: known[key] for key in names if key in known}
    for key, name in names.items():
        if key in known or job.evaluate:
            continue
        with problems.collect():
            if not is_class_name(name):
                models[key] = pin(key, name, store)
                continue
            with blaming(own_classes(job)[name], name):
                models[key] = Extension.pin(name, search_folders(job_file), store)
    return models


def needed_models(job: Job, *, has_sound: bool) -> dict[str, str]:
    """Return the name or folder of each pretrained model, under its setting."""
    names = _named_models(job, has_sound=has_sound)
    return {key: name for key, name in names.items() if not is_class_name(name)}


def _named_models(job: Job, *, has_sound: bool) -> dict[str, str]:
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
