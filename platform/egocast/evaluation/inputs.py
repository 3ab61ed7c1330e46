"""Recognitions and forecasts that were made elsewhere, in the formats that a run writes."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError
from typing_extensions import TypedDict

from egocast.core.actions import Action, Recording, Taxonomy, label_key
from egocast.core.errors import MOST_PROBLEMS_SHOWN, EgocastError, Problems, did_you_mean, some
from egocast.core.locations import Location
from egocast.core.windows import ForecastSettings
from egocast.datasets.matching import match_rows, video_key
from egocast.datasets.sheets import Row, read_rows
from egocast.datasets.text_files import read_bytes, read_lines
from egocast.evaluation.outputs import Cut

COLUMNS = ("video", "start", "stop", "verb", "noun")
EXAMPLE = '{"video": "v1", "last_observed": 7, "futures": [[{"verb": "cut", "noun": "leek"}]]}'


class _Classes:
    """Finds classes by name, in any case. An unknown name is reported where it is first seen."""

    def __init__(self, taxonomy: Taxonomy, problems: Problems) -> None:
        self.names, self.problems = {"verb": taxonomy.verbs, "noun": taxonomy.nouns}, problems
        self.ids = {
            (part, spelling): at
            for spell in (label_key, str)
            for part, names in self.names.items()
            for at, spelling in enumerate(map(spell, names))
        }
        self.unknown: set[tuple[str, str]] = set()

    def find(self, part: str, name: str, origin: str) -> int:
        if (found := self.ids.get((part, name))) is None:
            found = self.ids.get((part, label_key(name)))
        if found is None and (part, name) not in self.unknown:
            self.unknown.add((part, name))
            is_shown = len(self.unknown) <= MOST_PROBLEMS_SHOWN
            hint = did_you_mean(name, self.names[part]) if is_shown else ""
            self.problems.add(f"{origin}: {name!r} is not a {part} of the dataset.{hint}")
        return found or 0

    def pair(self, names: Mapping[str, Any], origin: str) -> tuple[int, int]:
        return self.find("verb", names["verb"], origin), self.find("noun", names["noun"], origin)


class Recognition(NamedTuple):
    action: Action
    score: float


def read_recognitions(
    path: Location,
    recordings: Sequence[Recording],
    others: Sequence[Recording],
    taxonomy: Taxonomy,
    problems: Problems,
) -> tuple[list[list[Recognition | None]], list[str]]:
    """Return what the table says of each segment, and where it speaks of the `others`."""
    rows, classes = (
        read_rows(path, COLUMNS, problems, optional=("score",)),
        _Classes(taxonomy, problems),
    )
    matches = match_rows(rows, [*recordings, *others], problems)
    for row in matches.repeated:
        problems.add(f"{row.origin}: {_place(row)} has a row already; remove the duplicate.")
    for row in matches.extra:
        problems.add(f"{row.origin}: the dataset has no segment of {_place(row)}.")

    def read(row: Row) -> Recognition:
        return Recognition(Action(*classes.pair(row.cells, row.origin)), _score(row, problems))

    wanted, spare = matches.rows[: len(recordings)], matches.rows[len(recordings) :]
    found = [[read(row) if row else None for row in own] for own in wanted]
    return found, [row.origin for own in spare for row in own if row]


def _place(row: Row) -> str:
    return f"{row.cells['video']} from {row.cells['start']} to {row.cells['stop']}"


def _score(row: Row, problems: Problems) -> float:
    text = row.cells.get("score") or "1"
    try:
        score = float(text.replace(",", "."))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        problems.add(f"{row.origin}: score is {text!r}; use a number, or leave it empty.")
    return score


class _NamedAction(TypedDict):
    verb: str
    noun: str


class Line(BaseModel):
    """A forecast has futures or, for EGO-TOPO's protocol, a probability for each verb."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    video: str
    last_observed: int
    futures: list[list[_NamedAction]] = []
    verbs: dict[str, FiniteFloat] = {}


def goal_of(path: Location) -> str:
    """Return the job whose output the file is like."""
    if not _holds_forecasts(path):
        return "mtcn"
    _, first = next(_forecast_lines(path))
    return "future-verbs" if first.verbs and not first.futures else "forecast"


def named_videos(path: Location) -> set[str]:
    if _holds_forecasts(path):
        return {video_key(line.video) for _, line in _forecast_lines(path)}
    return {video_key(row.cells["video"]) for row in read_rows(path, COLUMNS, Problems())}


def _holds_forecasts(path: Location) -> bool:
    return re.match(rb"[\s\0\xef\xbb\xbf\xff\xfe]*[{\[]", read_bytes(path)) is not None


def _forecast_lines(path: Location) -> Iterator[tuple[str, Line]]:
    for origin, text in read_lines(path):
        try:
            yield origin, Line.model_validate_json(text)
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = ": ".join(filter(None, (".".join(map(str, error["loc"])), error["msg"])))
            raise EgocastError(f"{origin}: {cause}; write a line such as {EXAMPLE}") from None


def read_forecasts(
    path: Location,
    cuts: Sequence[Cut],
    others: Collection[Cut],
    taxonomy: Taxonomy,
    protocol: ForecastSettings,
) -> tuple[NDArray[Any], list[str]]:
    """Return (cuts, K, Z, 2) ids or (cuts, verbs) probabilities, and where the `others` are."""
    problems, spare = Problems(), []
    classes, answers = _Classes(taxonomy, problems), list[Any]([None] * len(cuts))
    # Two of EGO-TOPO's cuts may follow the same segment, and then take their lines in order.
    free: dict[Cut, list[int]] = {}
    for place, cut in enumerate(cuts):
        free.setdefault(_key(*cut), []).append(place)
    allowed = {_key(*cut) for cut in others}

    for origin, line in _forecast_lines(path):
        key = _key(line.video, line.last_observed)
        if free.get(key):
            answers[free[key].pop(0)] = _answer(line, origin, classes, protocol)
        elif key in free:
            problems.add(f"{origin}: {_window(line)} has a line already; remove the duplicate.")
        elif key in allowed:
            spare.append(origin)
        else:
            problems.add(
                f"{origin}: the dataset has no window of {_window(line)}, with "
                f"forecast.observed={protocol.observed} and forecast.length={protocol.length}."
            )
    if missing := [_window(cut) for cut, own in zip(cuts, answers, strict=True) if own is None]:
        problems.messages.insert(0, f"{path} is missing the forecast of {some(missing)}.")
    elif not cuts:
        problems.add(f"{path} has no forecast of a window of the evaluated videos.")
    elif len({own.ndim for own in answers}) > 1:
        problems.add(f"{path} has futures on some lines and verbs on others; use one of them.")
    problems.raise_if_any()
    return np.stack(answers), spare


def _answer(line: Line, origin: str, classes: _Classes, protocol: ForecastSettings) -> NDArray[Any]:
    if line.verbs and not line.futures:
        probabilities = np.zeros(len(classes.names["verb"]))
        for verb, probability in line.verbs.items():
            probabilities[classes.find("verb", verb, origin)] = probability
        return probabilities
    if not 0 < len(line.futures) <= protocol.futures:
        raise EgocastError(
            f"{origin} has {len(line.futures)} futures, but forecast.futures is {protocol.futures}."
        )
    if lengths := set(map(len, line.futures)) - {protocol.length}:
        raise EgocastError(
            f"{origin} has a future of {min(lengths)} actions, "
            f"but forecast.length is {protocol.length}."
        )
    ids = [[classes.pair(action, origin) for action in future] for future in line.futures]
    # The closest future counts, so fewer than K score the same if they are repeated.
    return np.resize(np.array(ids, np.int32), (protocol.futures, protocol.length, 2))


def _key(video: str, last_observed: int) -> Cut:
    return Cut(video_key(video), last_observed)


def _window(cut: Cut | Line) -> str:
    return f"{cut.video} at last_observed {cut.last_observed}"
