"""Which recordings a job trains on, and which it predicts."""

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Dataset, Split, hold_out
from egocast.planning.job import Job

Recordings = tuple[Recording, ...]


class TooFewVideosError(EgocastError):
    """A split has one video, and so cannot be divided again to choose settings on."""


def choose_splits(job: Job, dataset: Dataset, problems: Problems) -> tuple[Recordings, Recordings]:
    """Return the training recordings, which a job that does not train may lack, and the others."""
    settings, splits = job.dataset, dataset.divided().splits
    if job.goal == "extract":
        others = (each for split, own in splits.items() if split != "train" for each in own)
        return splits.get("train", ()), tuple(others)

    def require(key: str, split: Split) -> None:
        if split == "val" and not (dataset.is_divided or split in splits):
            problems.add(
                f"{settings.path} has too few videos to hold one out for scoring; label a second "
                "video, or add a split column that marks some rows train and some val."
            )
        elif not splits.get(split):
            problems.add(
                f"dataset.{key} has {split}, "
                f"but no segment of {settings.path} is in that split (there are: "
                f"{', '.join(splits) or 'none'}); mark some so, or change it."
            )

    names = dict.fromkeys(settings.train_on)
    train = tuple(each for split in names for each in splits.get(split, ()))
    if _uses_training_splits(job):
        for split in names:
            require("train_on", split)
        if not all(recording.actions for recording in train):
            problems.add(f"dataset.train_on is {','.join(names)}, but not all have labels.")
    if settings.evaluate_on == "holdout":
        train, evaluated = hold_out(train)
        if train and not evaluated:
            problems.add("dataset.evaluate_on is holdout, which needs two training videos or more.")
            problems.kind = TooFewVideosError
    else:
        require("evaluate_on", settings.evaluate_on)
        evaluated = splits.get(settings.evaluate_on, ())
    if settings.half and len(evaluated) == 1:
        problems.add(f"dataset.half needs two videos or more, but {settings.evaluate_on} has one.")
        problems.kind = TooFewVideosError
    return train, evaluated[settings.half == "second" :: 2] if settings.half else evaluated


def candidates(job: Job, dataset: Dataset) -> list[Recording]:
    """Return the recordings that `choose_splits` may choose, whichever others are left out."""
    splits = job.dataset.splits if _uses_training_splits(job) else {job.dataset.evaluate_on}
    uses_all = job.goal == "extract" or not dataset.is_divided
    return [
        each for split, own in dataset.splits.items() if uses_all or split in splits for each in own
    ]


def _uses_training_splits(job: Job) -> bool:
    return job.trains or job.dataset.evaluate_on == "holdout"
