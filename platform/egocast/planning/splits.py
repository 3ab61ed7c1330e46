"""Which recordings a job trains on, and which it predicts."""

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems
from egocast.datasets.dataset import Dataset, DatasetSettings, Split, hold_out

Recordings = tuple[Recording, ...]


class TooFewVideosError(EgocastError):
    """A split has one video, and so cannot be divided again to choose settings on."""


def choose_splits(
    dataset: Dataset, settings: DatasetSettings, problems: Problems
) -> tuple[Recordings, Recordings]:
    """Return the training recordings and the evaluated ones."""
    splits = dataset.divided().splits

    def recordings(key: str, split: Split) -> Recordings:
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
        return splits.get(split, ())

    train = tuple(
        each for split in dict.fromkeys(settings.train_on) for each in recordings("train_on", split)
    )
    if not all(recording.actions for recording in train):
        problems.add(f"dataset.train_on is {','.join(settings.train_on)}, but not all have labels.")
    if settings.evaluate_on == "holdout":
        train, evaluated = hold_out(train)
        if train and not evaluated:
            problems.add("dataset.evaluate_on is holdout, which needs two training videos or more.")
            problems.kind = TooFewVideosError
    else:
        evaluated = recordings("evaluate_on", settings.evaluate_on)
    if settings.half and len(evaluated) == 1:
        problems.add(f"dataset.half needs two videos or more, but {settings.evaluate_on} has one.")
        problems.kind = TooFewVideosError
    return train, evaluated[settings.half == "second" :: 2] if settings.half else evaluated


def all_splits(dataset: Dataset) -> tuple[Recordings, Recordings]:
    """Return the training split, and all the others."""
    splits = dataset.divided().splits
    others = (each for split, own in splits.items() if split != "train" for each in own)
    return splits.get("train", ()), tuple(others)
