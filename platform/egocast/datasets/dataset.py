"""What every reader returns, and the settings that choose a reader."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from egocast.core.actions import Action, Recording, Segment, Taxonomy
from egocast.core.locations import LocationSetting
from egocast.core.settings import CommaSeparated, Settings

Split = Literal["train", "val", "test"]
VIDEOS_PER_HELD_OUT = 10


class DatasetSettings(Settings):
    kind: Literal["table", "epic100", "epic55", "egtea", "egotopo", "ego4d"] = "table"
    path: LocationSetting | None = None
    """The folder that holds the annotations."""
    videos: LocationSetting | None = None
    """The folder that holds the videos, if it is neither `videos` within `path` nor `path`."""
    skip_damaged: bool = False
    """Leave out each video that cannot be read, with a note, instead of failing."""
    classes: LocationSetting | None = None
    """For `egotopo`: the EPIC-KITCHENS-55 or EGTEA folder that names its classes."""
    train_on: Annotated[tuple[Split, ...], CommaSeparated] = Field(("train",), min_length=1)
    """The splits to train on, such as `train,val`."""
    evaluate_on: Split | Literal["holdout"] = "val"
    """The split to predict. `holdout` is every tenth training video, kept out of training."""
    half: Literal["first", "second"] | None = None
    """Evaluate on every other video of that split, from the first or from the second."""
    fold: int = Field(1, ge=1, le=3)
    """EGTEA's split 1, 2 or 3; EPIC-KITCHENS-55's seen (1) or unseen (2) test set."""

    @property
    def splits(self) -> set[Split]:
        """Those that are trained or evaluated on."""
        return (
            {*self.train_on}
            if self.evaluate_on == "holdout"
            else {*self.train_on, self.evaluate_on}
        )

    @model_validator(mode="after")
    def _splits_are_apart(self) -> Self:
        if self.evaluate_on in self.train_on:
            raise ValueError(
                f"evaluate_on is {self.evaluate_on}, which train_on has too; "
                "evaluate on another split, such as test or holdout"
            )
        return self


@dataclass(frozen=True)
class Subsets:
    """The parts of a benchmark that are also scored by themselves."""

    tail_verbs: tuple[int, ...] = ()
    tail_nouns: tuple[int, ...] = ()
    unseen_videos: tuple[str, ...] = ()
    frequent_verbs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Dataset:
    taxonomy: Taxonomy
    splits: Mapping[Split, tuple[Recording, ...]]
    subsets: Subsets = Subsets()
    numbered_actions: tuple[Action, ...] = ()
    """The benchmark's own list of actions, if it has one."""
    is_divided: bool = True
    """False if the annotations name no splits, so that `train` holds every video."""

    def without(self, videos: Container[str]) -> "Dataset":
        splits = {
            split: tuple(each for each in recordings if each.name not in videos)
            for split, recordings in self.splits.items()
        }
        return replace(self, splits={split: own for split, own in splits.items() if own})

    def divided(self) -> "Dataset":
        """Hold out whole videos as `val`, unless there are splits already."""
        if self.is_divided:
            return self
        train, val = hold_out(self.splits.get("train", ()))
        return replace(self, splits={"train": train, "val": val}, is_divided=True) if val else self


def group_recordings(rows: Iterable[tuple[str, Segment]]) -> tuple[Recording, ...]:
    """Group (video, segment) rows by video, in order of start, then stop, then id."""

    def place(segment: Segment) -> tuple[object, ...]:
        # Of two ids that end in numbers, the shorter has the smaller number. The label comes last,
        # so that the order of the rows never matters.
        name = segment.id
        return segment.start_seconds, segment.stop_seconds, len(name), name, segment.action

    videos: dict[str, list[Segment]] = {}
    for video, segment in rows:
        videos.setdefault(video, []).append(segment)
    return tuple(
        Recording(video, tuple(sorted(found, key=place))) for video, found in sorted(videos.items())
    )


def hold_out(
    recordings: Sequence[Recording],
) -> tuple[tuple[Recording, ...], tuple[Recording, ...]]:
    """Return the recordings that stay, and those of every tenth video, counted from the last."""
    names = sorted({recording.name for recording in recordings})
    held = set(names[:0:-VIDEOS_PER_HELD_OUT])
    return (
        tuple(recording for recording in recordings if recording.name not in held),
        tuple(recording for recording in recordings if recording.name in held),
    )
