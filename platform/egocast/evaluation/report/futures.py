"""Forecasts beside what happened, as in PALM's Figure 6."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from egocast.core.actions import Action, Taxonomy
from egocast.evaluation.report.frames import Moment

MOST_STEPS = 40


class Word(NamedTuple):
    text: str
    is_right: bool | None = None
    """None if there is nothing to hold it against."""


class Line(NamedTuple):
    title: str
    steps: Sequence[Sequence[Word]]
    distance: float | None = None


class Seen(NamedTuple):
    moment: Moment
    true: Action | None
    recognized: Action | None
    caption: str


@dataclass(frozen=True)
class Example:
    title: str
    past: Sequence[Seen]
    lines: Sequence[Line]


def distance(future: Sequence[Action], truth: Sequence[Action]) -> float:
    return Levenshtein.distance(future, truth) / len(truth)


def future_line(
    title: str, future: Sequence[Action], truth: Sequence[Action], taxonomy: Taxonomy
) -> Line:
    """A word is right if the edit distance keeps it, so a future that is a step late mostly is."""
    columns = []
    for part, names in enumerate((taxonomy.verbs, taxonomy.nouns)):
        given, wanted = ([action[part] for action in own] for own in (future, truth))
        edits = Levenshtein.editops(given, wanted)
        wrong = {edit.src_pos for edit in edits if edit.tag != "insert"}
        columns.append(
            [Word(names[own], at not in wrong if truth else None) for at, own in enumerate(given)]
        )
    steps = list(zip(*columns, strict=True))[:MOST_STEPS]
    return Line(title, steps, distance(future, truth) if truth else None)


def verb_lines(scores: Sequence[float], truth: Sequence[Action], taxonomy: Taxonomy) -> list[Line]:
    """Return the verbs that happened, and as many of the likeliest."""
    happened = list(dict.fromkeys(action.verb_id for action in truth))
    ranked = sorted(range(len(scores)), key=lambda verb: -scores[verb])
    true = [[Word(taxonomy.verbs[verb])] for verb in happened]
    likeliest = [
        [Word(taxonomy.verbs[verb], verb in happened if truth else None)]
        for verb in ranked[: len(happened) or None]
    ]
    lines = [Line("happened", true[:MOST_STEPS]), Line("likeliest", likeliest[:MOST_STEPS])]
    return [line for line in lines if line.steps]
