"""The settings that a job takes over from the pipeline that it scores or fine-tunes."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatch

from egocast.core.locations import locate
from egocast.planning.job import Job, flatten

# Each is a list of patterns of dotted keys.
MODELS = ("seed", "precision", "past", "*.*")
DATA = ("dataset.*", "features.path", "captions.path")
NEVER = ("*.checkpoint",)
ASKING = (
    *("precision", "past", "recognizer.clips", "rescoring.kind", "rescoring.weight"),
    *("rescoring.beams", "detection.enabled", "detection.threshold", "forecast.futures"),
    *("forecast.last_window", "forecast.sample", "forecast.strict", "features.window"),
    *("features.stride", "features.frame_rate"),
)
"""What may change while the trained models stay as they are."""
SHAPES = (
    *("features.*_model", "features.frame_size", "features.frames", "features.clip_seconds"),
    *("recognizer.kind", "action_lm.kind", "*.width", "*.heads", "*.layers", "*.shared_layers"),
    *("*.feedforward", "mtcn.window", "mtcn.online", "mtcn.summary", "mtcn.positions"),
    *("voting.segments", "voting.samples", "llm.model", "lora.rank", "lora.alpha"),
)
"""What the trained weights would mean nothing without."""


def inherited_settings(job: Job, trained_with: Mapping[str, object]) -> dict[str, object]:
    """Return the pipeline's settings where the job has set nothing.

    A pipeline is scored on its own data unless the job names other data.
    """
    given, known = dict(flatten(job.model_dump(exclude_unset=True))), job.flat()
    is_own_data = job.evaluate and (job.dataset.path is None or is_same_data(job, trained_with))
    left_out: tuple[str, ...] = NEVER if is_own_data else NEVER + DATA
    if not is_own_data and trained_with["past"] not in ("recognized", "labels"):
        left_out += ("past",)
    wanted = (*MODELS, "name") if job.evaluate else MODELS
    return {
        key: value
        for key, value in trained_with.items()
        if key in known and key not in given and _is(key, wanted) and not _is(key, left_out)
    }


def is_same_data(job: Job, trained_with: Mapping[str, object]) -> bool:
    path, own = job.dataset.path, locate(trained_with["dataset.path"])
    return path is not None and path.resolve() == own.resolve()


def refused_changes(job: Job, trained_with: Mapping[str, object]) -> Iterator[str]:
    for key, value in job.flat().items():
        if job.evaluate:
            is_fixed = _is(key, MODELS) and not _is(key, ASKING + DATA + NEVER)
        else:
            is_fixed = _is(key, SHAPES)
        if is_fixed and value != (own := trained_with.get(key, value)):
            yield (
                f"{key} is {value!r}, but {job.evaluate or job.init_from} was trained with "
                f"{own!r}; leave it unset."
            )


def _is(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(key, pattern) for pattern in patterns)
