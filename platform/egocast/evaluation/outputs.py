"""The files that a run hands to its user."""

import csv
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from egocast.core.actions import Future, Taxonomy
from egocast.recognition.recognitions import Recognitions

# A dash before a plain word, as in a YouTube id, can compute nothing.
FORMULA = re.compile(r"[=+@].|-.*[^\w .-]")


class Place(NamedTuple):
    video: str
    start_seconds: float
    stop_seconds: float


class Cut(NamedTuple):
    video: str
    last_observed: int


def write_recognitions(
    path: Path, places: Sequence[Place], recognitions: Recognitions, taxonomy: Taxonomy
) -> None:
    rows = zip(places, recognitions.actions, recognitions.scores, strict=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["video", "start", "stop", "verb", "noun", "score"])
        for (video, start, stop), action, score in rows:
            verb, noun = taxonomy.names(action).values()
            writer.writerow([_as_text(video), start, stop, _as_text(verb), _as_text(noun), score])


def write_scores(path: Path, recognitions: Recognitions, taxonomy: Taxonomy) -> None:
    """Write every score, in the rows of the recognitions, with the names of the classes."""
    arrays: dict[str, Any] = {
        name: tensor.numpy() for name, tensor in recognitions.tensors().items()
    }
    np.savez(path, verb_names=taxonomy.verbs, noun_names=taxonomy.nouns, **arrays)


def write_forecasts(
    path: Path, cuts: Iterable[Cut], forecasts: Iterable[Sequence[Future]], taxonomy: Taxonomy
) -> None:
    names = cache(taxonomy.names)
    with path.open("w", encoding="utf-8") as file:
        for cut, futures in zip(cuts, forecasts, strict=True):
            named = [list(map(names, future)) for future in futures]
            file.write(to_json(cut._asdict() | {"futures": named}).decode() + "\n")


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell
