"""Choosing examples that neither flatter nor alarm."""

from collections.abc import Mapping
from typing import TypeVar

Item = TypeVar("Item")

PLACES = {"A good one": 0.1, "A typical one": 0.5, "A poor one": 0.9}


def choose_examples(errors: Mapping[Item, float]) -> dict[Item, str]:
    """Return those at PLACES in the order of merit, with titles if they differ in it."""
    ranked = sorted(errors, key=errors.__getitem__)
    if len(ranked) <= len(PLACES):
        return dict.fromkeys(ranked, "")
    chosen = {ranked[int(place * len(ranked))]: title for title, place in PLACES.items()}
    return chosen if len({errors[item] for item in chosen}) > 1 else dict.fromkeys(chosen, "")
