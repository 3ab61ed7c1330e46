"""Actions as text for language models."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from egocast.core.actions import Action, Taxonomy

SEPARATORS = re.compile(r"[\s,.;:()_\-]+")


class Wording:
    """Gives each class one word of its own, so that any label can be read back from an answer."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.verbs = _distinct_words(taxonomy.verbs)
        self.nouns = _distinct_words(taxonomy.nouns)

    def phrase(self, action: Action) -> str:
        return f"{self.verbs[action.verb_id]} {self.nouns[action.noun_id]}"

    def sentence(self, actions: Iterable[Action]) -> str:
        return ", ".join(map(self.phrase, actions)) + "."


def parts(text: str) -> list[str]:
    """Split text at spaces and at the marks that give an answer its structure."""
    return [part for part in SEPARATORS.split(text) if part]


def _distinct_words(names: Sequence[str]) -> list[str]:
    """Ego4D's `take_(pick,_grab)` is `take`, but `bat_(sports)` beside `bat_(tool)` stays whole.

    A word keeps its case, but differs from the others in more than that.
    """
    short = ["-".join(parts(name.partition("_(")[0])) for name in names]
    uses, words = Counter(map(str.casefold, short)), dict[str, str]()
    for name, word in zip(names, short, strict=True):
        plain = word if word and uses[word.casefold()] == 1 else "-".join(parts(name)) or "unnamed"
        numbered = (f"{plain}-{number}" for number in itertools.count(2))
        new = next(own for own in itertools.chain([plain], numbered) if own.casefold() not in words)
        words[new.casefold()] = new
    return list(words.values())
