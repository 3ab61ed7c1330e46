"""How well each class is recognised, and what it is taken for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

MOST_CLASSES, MOST_CONFUSIONS = 500, 8


class Accuracy(NamedTuple):
    name: str
    segments: int
    share: float


class Confusion(NamedTuple):
    true: str
    given: str
    segments: int
    share: float
    """Of the true class's segments."""


@dataclass(frozen=True)
class Classes:
    """The verbs or the nouns, the commonest first."""

    number: int
    accuracies: list[Accuracy]
    confusions: list[Confusion]

    @classmethod
    def compare(cls, truth: Sequence[int], given: Sequence[int], names: Sequence[str]) -> "Classes":
        sizes, pairs = Counter(truth), Counter(zip(truth, given, strict=True))
        accuracies = [
            Accuracy(names[own], size, pairs[own, own] / size)
            for own, size in sizes.most_common(MOST_CLASSES)
        ]
        confusions = [
            Confusion(names[own], names[other], count, count / sizes[own])
            for (own, other), count in pairs.most_common()
            if own != other
        ]
        return cls(len(sizes), accuracies, confusions[:MOST_CONFUSIONS])
