"""The files that a run hands to its user."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from egocast.core.actions import Action, Taxonomy
from egocast.datasets.sheets import as_csv

if TYPE_CHECKING:  # It brings PyTorch, which reading such files back has no need of.
    from egocast.recognition.recognitions import Recognitions


class Place(NamedTuple):
    video: str
    start_seconds: float
    stop_seconds: float


class Cut(NamedTuple):
    video: str
    last_observed: int


def write_recognitions(
    path: Path, rows: Iterable[tuple[Place, Action, float]], taxonomy: Taxonomy
) -> None:
    lines = ((*place, *taxonomy.names(action).values(), score) for place, action, score in rows)
    path.write_bytes(as_csv([("video", "start", "stop", "verb", "noun", "score"), *lines]).encode())


def write_scores(path: Path, recognitions: "Recognitions", taxonomy: Taxonomy) -> None:
    """Write every score, in the rows of the recognitions, with the names of the classes."""
    arrays: dict[str, Any] = {
        name: tensor.numpy() for name, tensor in recognitions.tensors().items()
    }
    np.savez(path, verb_names=taxonomy.verbs, noun_names=taxonomy.nouns, **arrays)


def write_forecasts(
    path: Path, cuts: Iterable[Cut], forecasts: NDArray[np.integer], taxonomy: Taxonomy
) -> None:
    """Write (forecasts, K, Z, 2) ids as names."""
    verbs = np.array([b'{"verb":%b,' % to_json(name) for name in taxonomy.verbs], object)
    nouns = np.array([b'"noun":%b}' % to_json(name) for name in taxonomy.nouns], object)
    with path.open("wb") as file:
        for cut, ids in zip(cuts, forecasts, strict=True):
            futures = b"],[".join(
                map(b",".join, (verbs[ids[..., 0]] + nouns[ids[..., 1]]).tolist())
            )
            file.write(b'%b,"futures":[[%b]]}\n' % (to_json(cut._asdict())[:-1], futures))


def write_verbs(
    path: Path, cuts: Iterable[Cut], probabilities: NDArray[np.floating], taxonomy: Taxonomy
) -> None:
    with path.open("wb") as file:
        for cut, row in zip(cuts, probabilities.tolist(), strict=True):
            verbs = dict(zip(taxonomy.verbs, row, strict=True))
            file.write(to_json(cut._asdict() | {"verbs": verbs}) + b"\n")
