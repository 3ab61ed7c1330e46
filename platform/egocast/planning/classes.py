"""Bringing a dataset's classes and a registered pipeline's together, by name."""

from collections.abc import Sequence
from dataclasses import replace

from egocast.core.actions import Action, Recording, Taxonomy, label_key
from egocast.core.errors import some
from egocast.planning.data import Data


def with_known_classes(data: Data, known: Taxonomy, *, is_open: bool) -> Data:
    """For fine-tuning. A table, which `is_open`, gains the classes that it does not mention."""
    own = data.dataset.taxonomy
    new = _only_in(own, known)
    notes = [f"New classes: {some(new, 10)}."] if new else []
    if lacking := [] if is_open else _only_in(known, own):
        notes.append(f"The benchmark's classes are fixed, so these are dropped: {some(lacking)}.")
    dataset = replace(data.dataset, taxonomy=_joined(own, known) if is_open else own)
    return replace(data, dataset=dataset, notes=[*data.notes, *notes])


def in_known_classes(data: Data, known: Taxonomy, reference: str) -> Data:
    """For scoring. The pipeline's classes keep their ids, and those that it lacks come after."""
    dataset = data.dataset
    if dataset.taxonomy == known:
        return data
    taxonomy = _joined(known, dataset.taxonomy)
    verbs = _ids(dataset.taxonomy.verbs, taxonomy.verbs)
    nouns = _ids(dataset.taxonomy.nouns, taxonomy.nouns)

    def renumber(recordings: Sequence[Recording]) -> tuple[Recording, ...]:
        return tuple(
            replace(
                recording,
                segments=tuple(
                    replace(each, action=Action(verbs[own.verb_id], nouns[own.noun_id]))
                    if (own := each.action)
                    else each
                    for each in recording.segments
                ),
            )
            for recording in recordings
        )

    subsets = replace(
        dataset.subsets,
        tail_verbs=tuple(verbs[each] for each in dataset.subsets.tail_verbs),
        tail_nouns=tuple(nouns[each] for each in dataset.subsets.tail_nouns),
        frequent_verbs=tuple(verbs[each] for each in dataset.subsets.frequent_verbs),
    )
    splits = {name: renumber(own) for name, own in dataset.splits.items()}
    evaluated = renumber(data.evaluated)
    return replace(
        data,
        dataset=replace(
            dataset, taxonomy=taxonomy, splits=splits, subsets=subsets, numbered_actions=()
        ),
        evaluated=evaluated,
        set_aside=renumber(data.set_aside),
        notes=[*data.notes, *_note_unknown(evaluated, known, taxonomy, reference)],
    )


def is_known(action: Action, known: Taxonomy) -> bool:
    return action.verb_id < len(known.verbs) and action.noun_id < len(known.nouns)


def _note_unknown(
    recordings: Sequence[Recording], known: Taxonomy, taxonomy: Taxonomy, reference: str
) -> list[str]:
    actions = [action for each in recordings for action in each.actions]
    unknown = [action for action in actions if not is_known(action, known)]
    if not unknown:
        return []
    used = Taxonomy(
        tuple(sorted({taxonomy.verbs[each.verb_id] for each in unknown})),
        tuple(sorted({taxonomy.nouns[each.noun_id] for each in unknown})),
    )
    return [
        f"{len(unknown):,} of {len(actions):,} segments count as wrong, since {reference} does not "
        f"know their classes: {some(_only_in(used, known), 10)}."
    ]


def _joined(first: Taxonomy, second: Taxonomy) -> Taxonomy:
    return Taxonomy(
        (*first.verbs, *_lacking(first.verbs, second.verbs)),
        (*first.nouns, *_lacking(first.nouns, second.nouns)),
    )


def _only_in(first: Taxonomy, second: Taxonomy) -> list[str]:
    names = (*_lacking(second.verbs, first.verbs), *_lacking(second.nouns, first.nouns))
    return list(map(repr, names))


def _lacking(names: Sequence[str], others: Sequence[str]) -> list[str]:
    keys = set(map(label_key, names))
    return [name for name in others if label_key(name) not in keys]


def _ids(names: Sequence[str], within: Sequence[str]) -> list[int]:
    ids = {label_key(name): at for at, name in enumerate(within)}
    return [ids[label_key(name)] for name in names]
