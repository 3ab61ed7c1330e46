"""The pretrained models that a job uses."""

from egocast.core.errors import Problems
from egocast.planning.data import Data
from egocast.planning.job import Job
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import Pretrained, pin


def pin_models(job: Job, data: Data, store: Store, problems: Problems) -> dict[str, Pretrained]:
    """Return each model that the job needs, under the setting that names it."""
    has_sound = any(data.has_sound[: len(data.train)])
    needed = {
        "features.video_model": job.needs_videos and job.mtcn.modalities != "audio",
        "features.audio_model": has_sound and job.mtcn.modalities != "video",
        "exemplars.model": job.goal == "pipeline",
        "llm.model": job.goal == "pipeline" and job.forecaster.kind == "palm",
    }
    models, settings = {}, job.flat()
    for key, is_needed in needed.items():
        if is_needed and settings[key] is not None:
            with problems.collect():
                models[key] = pin(key, str(settings[key]), store)
    return models
