"""Choosing K futures. The closest of them counts, so they should cover what may happen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from egocast.anticipation.forecaster import Forecast, Futures, Past, Sampler

Strings = NDArray[np.int64]
"""(futures, Z): each action as one number."""
Distances = NDArray[np.int16]

POLISHES = 4
# How sharply a sample's vote falls off as another future comes closer to it, in edits.
VOTE_SOFTNESS = 0.6


@dataclass(frozen=True)
class Forecaster:
    """Pools what its samplers give. Unless it `chooses`, they are asked for K futures in all."""

    samplers: Sequence[tuple[Sampler, int]]
    """Each with how many futures it is asked for."""
    futures: int
    chooses: bool

    @property
    def observed(self) -> int:
        return max(sampler.observed for sampler, _ in self.samplers)

    def __call__(self, pasts: Sequence[Past]) -> list[Forecast]:
        forecasts = []
        for pooled in zip(*(ask(pasts, count) for ask, count in self.samplers), strict=True):
            samples = np.concatenate([each.futures for each in pooled])
            forecasts.append(
                Forecast(
                    choose_futures(samples, self.futures) if self.chooses else samples,
                    repaired=sum(each.repaired for each in pooled) / len(samples),
                    shortened=sum(each.shortened for each in pooled),
                )
            )
        return forecasts


def choose_futures(samples: Futures, count: int) -> Futures:
    """Return futures whose closest is, on average, as near to a sample as can be found.

    They start as samples, and are then changed where that brings them nearer. The one that is most
    often the closest comes first.
    """
    pairs, strings = np.unique(samples[..., 0] << 32 | samples[..., 1], return_inverse=True)
    strings = strings.reshape(samples.shape[:2])
    chosen = strings[_cover(_distances(strings, strings), count)]
    distances = _distances(chosen, strings)
    for turn in range(POLISHES):
        # Neighbouring changes would count on the same gain, so the places take turns.
        places, changed = slice(turn % 2, None, 2), chosen.copy()
        changed[:, places] = _best_substitutes(chosen, strings, len(pairs))[:, places]
        if (after := _distances(changed, strings)).min(0).sum() < distances.min(0).sum():
            chosen, distances = changed, after

    is_closest = distances == distances.min(0)
    is_closest[[any((chosen[:at] == own).all(1)) for at, own in enumerate(chosen)]] = False
    order = np.argsort(-(is_closest / is_closest.sum(0)).sum(1), kind="stable")
    return np.stack(np.divmod(pairs[chosen[order]], 2**32), -1)


def as_texts(strings: Strings) -> list[str]:
    """Give each action a character: text is compared many times faster than lists are."""
    characters = np.ascontiguousarray(strings + 1, np.uint32)
    return list(characters.view(f"U{strings.shape[1]}").ravel().tolist())


def _distances(first: Strings, second: Strings) -> Distances:
    return cdist(as_texts(first), as_texts(second), scorer=Levenshtein.distance, dtype=np.int16)


def _cover(distances: Distances, count: int) -> list[int]:
    """Take the sample that helps most `count` times, and then reconsider each."""

    # That a sample is no distance from itself says nothing about the next one.
    np.fill_diagonal(distances, np.sort(distances, 1)[:, min(1, len(distances) - 1)])

    def best_beside(others: list[int]) -> int:
        nearest = distances[others].min(0, initial=np.iinfo(np.int16).max)
        totals = np.minimum(distances, nearest).sum(1, dtype=np.int32)
        totals[others] += 1
        return int(totals.argmin())

    chosen: list[int] = []
    for _ in range(count):
        chosen.append(best_beside(chosen))
    for _ in range(count):
        chosen = [*chosen[1:], best_beside(chosen[1:])]
    return chosen


def _best_substitutes(futures: Strings, samples: Strings, num_symbols: int) -> Strings:
    """Return, for each place by itself, the action that would bring the most samples nearer."""
    before = _prefix_distances(futures, samples)
    after = _prefix_distances(futures[:, ::-1], samples[:, ::-1])[::-1, ::-1]
    # Each is (places, [the sample's places,] futures, samples).
    if_matched = before[:-1, :-1] + after[1:, 1:]
    unmatched = 1 + np.minimum(if_matched.min(1), (before[:-1] + after[1:]).min(1))
    rivals = np.stack(
        [
            np.delete(before[-1, -1], own, 0).min(0, initial=len(before))
            for own in range(len(futures))
        ]
    )
    weights = 1 - np.tanh((unmatched - rivals - np.float32(0.5)) / (2 * VOTE_SOFTNESS))

    helps = np.flatnonzero(if_matched < unmatched[:, None])
    place, their_place, future, sample = np.unravel_index(helps, if_matched.shape)
    ballots = (future * futures.shape[1] + place) * num_symbols + samples[sample, their_place]
    votes = np.bincount(ballots, weights[place, future, sample], futures.size * num_symbols)
    votes = votes.reshape(*futures.shape, num_symbols)
    stays = np.take_along_axis(votes, futures[..., None], -1)[..., 0] >= votes.max(-1)
    return np.where(stays, futures, votes.argmax(-1))


def _prefix_distances(futures: Strings, samples: Strings) -> NDArray[np.signedinteger]:
    """Return the (Z + 1, Z + 1, futures, samples) table of Levenshtein's recurrence."""
    length = futures.shape[1]
    kind = np.min_scalar_type(-2 * length - 2)
    ours, theirs = (np.ascontiguousarray(each.T, np.int32) for each in (futures, samples))
    differs = (ours[:, None, :, None] != theirs[None, :, None, :]).astype(kind)
    # Held as distance minus column, so that an insertion costs nothing along a row.
    table = np.zeros((length + 1, length + 1, len(futures), len(samples)), kind)
    for above, row, own in zip(table, table[1:], differs, strict=False):
        row[:] = above + 1
        np.minimum(row[1:], above[:-1] + own - 1, out=row[1:])
        for power in range(length.bit_length()):
            np.minimum(row[2**power :], row[: -(2**power)], out=row[2**power :])
    table += np.arange(length + 1, dtype=kind)[:, None, None]
    return table
