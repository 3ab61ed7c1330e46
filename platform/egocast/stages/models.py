"""The pretrained models that a job uses."""

from egocast.core.errors import Problems
from egocast.stages.data import Data
from egocast.stages.job import Job
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import Pretrained, pin


def pin_models(job: Job, data: Data, store: Store, problems: Problems) -> dict[str, Pretrained]:
    """Return each model that the job needs, under the setting that names it."""
    has_sound = any(data.videos[each.video_path].has_sound for each in data.train)
    needed = {
        "features.video_model": job.mtcn.modalities != "audio",
        "features.audio_model": job.mtcn.modalities != "video" and has_sound,
        "exemplars.model": True,
        "llm.model": job.forecaster.kind == "palm",
    }
    models, settings = {}, job.flat()
    for key, is_needed in needed.items():
        if is_needed and settings[key] is not None:
            with problems.collect():
                models[key] = pin(key, str(settings[key]), store)
    return models
