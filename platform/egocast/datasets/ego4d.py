"""Ego4D's long-term anticipation benchmark, v1 or v2."""

from typing import TypeVar

from pydantic import BaseModel, FiniteFloat, ValidationError

from egocast.core.actions import Action, Recording, Segment, Taxonomy
from egocast.core.errors import EgocastError, Problems
from egocast.core.locations import Location
from egocast.datasets.dataset import Dataset, Split
from egocast.datasets.text_files import read_text

FILES: dict[Split, str] = {
    "train": "fho_lta_train.json",
    "val": "fho_lta_val.json",
    "test": "fho_lta_test_unannotated.json",
}
File = TypeVar("File", bound=BaseModel)


class _Entry(BaseModel):
    clip_uid: str
    video_uid: str
    action_idx: int
    action_clip_start_sec: FiniteFloat
    action_clip_end_sec: FiniteFloat
    clip_parent_start_sec: FiniteFloat | None = None
    verb_label: int | None = None
    noun_label: int | None = None


class _Annotations(BaseModel):
    clips: list[_Entry]


class _Taxonomy(BaseModel):
    verbs: tuple[str, ...]
    nouns: tuple[str, ...]


def read_ego4d(folder: Location, splits: set[Split], problems: Problems) -> Dataset:
    names = _read(folder / "fho_lta_taxonomy.json", _Taxonomy)
    taxonomy = Taxonomy(names.verbs, names.nouns)

    return Dataset(
        taxonomy,
        {
            split: _recordings(folder / name, None if split == "test" else taxonomy, problems)
            for split, name in FILES.items()
            if split in splits
        },
    )


def _recordings(
    path: Location, taxonomy: Taxonomy | None, problems: Problems
) -> tuple[Recording, ...]:
    """Return each clip's segments in the order of `action_idx`, labelled if there is a taxonomy."""
    clips: dict[str, dict[int, Segment]] = {}
    parents: dict[str, tuple[str, float]] = {}
    for number, entry in enumerate(_read(path, _Annotations).clips):
        origin, segments = f"{path}, clips[{number}]", clips.setdefault(entry.clip_uid, {})
        start, stop = max(0.0, entry.action_clip_start_sec), entry.action_clip_end_sec
        with problems.collect():
            if entry.action_idx in segments:
                raise EgocastError(
                    f"{origin}: action_idx {entry.action_idx} of {entry.clip_uid} is there twice."
                )
            if not stop > start:
                raise EgocastError(
                    f"{origin}: the action ends at {stop:g} s, but starts at {start:g} s."
                )
            action = _action(entry, taxonomy, origin) if taxonomy else None
            segments[entry.action_idx] = Segment(
                start, stop, action, f"{entry.clip_uid}_{entry.action_idx}", origin=origin
            )
        if entry.clip_parent_start_sec is not None:
            parents[entry.clip_uid] = (entry.video_uid, entry.clip_parent_start_sec)
    return tuple(
        Recording(
            clip, tuple(segments[index] for index in sorted(segments)), parent=parents.get(clip)
        )
        for clip, segments in sorted(clips.items())
        if segments
    )


def _action(entry: _Entry, taxonomy: Taxonomy, origin: str) -> Action:
    verb, noun = entry.verb_label, entry.noun_label
    verbs, nouns = len(taxonomy.verbs), len(taxonomy.nouns)
    if verb is None or noun is None or not (0 <= verb < verbs and 0 <= noun < nouns):
        raise EgocastError(
            f"{origin}: verb_label is {verb} and noun_label is {noun}, but the taxonomy has "
            f"{verbs} verbs and {nouns} nouns; use the files of one version."
        )
    return Action(verb, noun)


def _read(path: Location, kind: type[File]) -> File:
    try:
        return kind.model_validate_json(read_text(path))
    except ValidationError as failure:
        error = failure.errors()[0]
        raise EgocastError(
            f"{path}, {'.'.join(map(str, error['loc'])) or 'as a whole'}: {error['msg']}."
        ) from failure
