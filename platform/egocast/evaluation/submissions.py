"""Submissions to EPIC-KITCHENS-100's recognition and Ego4D's anticipation challenges."""

import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from egocast.core.errors import EgocastError, Problems, some
from egocast.recognition.recognitions import Recognitions

CLASSES = {"verb": 97, "noun": 300, "action": 100}
EGO4D_FUTURES = (5, 20)


class Supervision(NamedTuple):
    """The challenge's levels of pretraining, training labels and training data, from 0 to 5."""

    sls_pt: int
    sls_tl: int
    sls_td: int


def write_epic100_submission(
    path: Path, ids: Sequence[str], recognitions: Recognitions, supervision: Supervision
) -> None:
    """Write the zip, once it is sure to hold each of the split's `ids` once, with every class."""
    # The server takes a softmax of the scores, so they go as logarithms.
    verbs, nouns, actions = (
        scores.clamp(min=1e-30).log() for scores in recognitions.ranking_scores()
    )
    _check(ids, {"verb": verbs, "noun": nouns, "action": actions})
    results = {
        name: {
            "verb": _scores(range(len(verb)), verb),
            "noun": _scores(range(len(noun)), noun),
            "action": _scores(
                (f"{verb_id},{noun_id}" for verb_id, noun_id in pairs.tolist()), action
            ),
        }
        for name, verb, noun, action, pairs in zip(
            ids, verbs, nouns, actions, recognitions.ranked, strict=True
        )
    }
    submission = {
        "version": "0.2",
        "challenge": "action_recognition",
        **supervision._asdict(),
        "results": results,
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("test.json", json.dumps(submission))


def write_ego4d_submission(path: Path, keys: Sequence[str], ids: NDArray[np.integer]) -> None:
    """Write the JSON, once it is sure to hold each of the split's `keys` once, with K × Z ids."""
    if ids.shape[:3] != (len(set(keys)), *EGO4D_FUTURES):
        raise EgocastError(
            f"A submission needs {EGO4D_FUTURES} futures and actions for each of "
            f"{len(set(keys)):,} windows, but the forecasts are {ids.shape[:3]}."
        )
    entries = ({"verb": each[..., 0].tolist(), "noun": each[..., 1].tolist()} for each in ids)
    path.write_text(json.dumps(dict(zip(keys, entries, strict=True))))


def _check(ids: Sequence[str], scores: dict[str, Tensor]) -> None:
    problems = Problems()
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        problems.add(f"A submission holds each segment once, but {some(repeated)} would repeat.")
    for part, tensor in scores.items():
        if tensor.shape != (len(ids), CLASSES[part]):
            problems.add(
                f"A submission needs {CLASSES[part]} {part} scores for each of {len(ids):,} "
                f"segments, but there are {tensor.shape[1]} for each of {len(tensor):,}."
            )
        elif not tensor.isfinite().all():
            problems.add(f"Some {part} scores are not finite, so the challenge would refuse them.")
    problems.raise_if_any()


def _scores(keys: Iterable[object], scores: Tensor) -> dict[str, float]:
    return dict(zip(map(str, keys), scores.double().round(decimals=5).tolist(), strict=True))
