"""Forecasts beside what happened, as in PALM's Figure 6."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rapidfuzz.distance import Levenshtein

from egocast.core.actions import Action, Taxonomy
from egocast.evaluation.report.frames import Moment

MOST_STEPS = 40


class Word(NamedTuple):
    text: str
    verdict: Literal["right", "shifted", "wrong", ""] = ""
    """Empty if there is nothing to hold it against."""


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
    """A word is right in its own place, and shifted if the edit distance keeps it in another."""
    lost = {edit.src_pos for edit in Levenshtein.editops(future, truth) if edit.tag != "insert"}

    def word(at: int, part: int) -> Word:
        text = (taxonomy.verbs, taxonomy.nouns)[part][future[at][part]]
        if not truth:
            return Word(text)
        if future[at][part] == truth[at][part]:
            return Word(text, "right")
        return Word(text, "wrong" if at in lost else "shifted")

    steps = [(word(at, 0), word(at, 1)) for at in range(min(len(future), MOST_STEPS))]
    return Line(title, steps, distance(future, truth) if truth else None)


def verb_lines(scores: Sequence[float], truth: Sequence[Action], taxonomy: Taxonomy) -> list[Line]:
    """Return the verbs that happened, and as many of the likeliest."""
    happened = list(dict.fromkeys(action.verb_id for action in truth))
    ranked = sorted(range(len(scores)), key=lambda verb: -scores[verb])
    true = [[Word(taxonomy.verbs[verb])] for verb in happened]
    likeliest = [
        [Word(taxonomy.verbs[verb], "right" if verb in happened else "wrong" if truth else "")]
        for verb in ranked[: len(happened) or None]
    ]
    lines = [Line("happened", true[:MOST_STEPS]), Line("likeliest", likeliest[:MOST_STEPS])]
    return [line for line in lines if line.steps]
