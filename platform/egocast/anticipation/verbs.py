"""Which verbs will happen in the rest of a video, from its past alone.

Most verbs are too rare to learn one by one. So one model serves them all: it is told how a verb
figured in this past, and how often it followed pasts like it. Trees that see the whole past are
averaged with it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from egocast.core.actions import Action, Taxonomy

Matrix = NDArray[np.float64]

RECENT_ACTIONS = 8
RIDGE = 5.0
TREES = 200


class Beginning(NamedTuple):
    """What has been seen of a video."""

    actions: Sequence[Action]
    seconds: float
    """When its last action stopped."""
    share: float | None = None
    """R, the share of the video that it is, if the model may be told."""


class Lesson(NamedTuple):
    beginning: Beginning
    rest: Sequence[Action]
    video: int


class _Summaries:
    """Beginnings as counts."""

    def __init__(self, beginnings: Sequence[Beginning], taxonomy: Taxonomy) -> None:
        verbs, classes = len(taxonomy.verbs), len(taxonomy.verbs) + len(taxonomy.nouns)
        self.counts, self.recent = np.zeros((2, len(beginnings), classes))
        for counts, recent, each in zip(self.counts, self.recent, beginnings, strict=True):
            columns = np.add(each.actions, [0, verbs])[::-1]
            np.add.at(counts, columns, 1)
            np.add.at(recent, columns, np.exp(-np.arange(len(columns)) / RECENT_ACTIONS)[:, None])
        self.verbs, self.recent_verbs = self.counts[:, :verbs], self.recent[:, :verbs]
        # The longer the past, the longer the future. R says by how much.
        left = np.array([1 / each.share - 1 if each.share else 1 for each in beginnings])
        sizes = np.array([(len(each.actions), each.seconds) for each in beginnings])
        self.sizes = np.log(sizes * left[:, None])

    def flat(self) -> Matrix:
        """The sizes are repeated, so that a tree's random choice of columns often has one."""
        bags = np.hstack([self.counts, self.recent])
        variety = (self.counts > 0).sum(1, keepdims=True)
        return np.hstack([self.sizes.repeat(1 + bags.shape[1] // 30, 1), variety, bags])


def forecast_verbs(
    lessons: Sequence[Lesson], beginnings: Sequence[Beginning], taxonomy: Taxonomy, seed: int
) -> Matrix:
    """Return the (beginnings, verbs) probability that each verb happens after each beginning."""
    from sklearn.ensemble import ExtraTreesRegressor  # Takes a second to import.

    known = _Summaries([lesson.beginning for lesson in lessons], taxonomy)
    asked = _Summaries(beginnings, taxonomy)
    counts = np.stack(
        [np.bincount(np.array(each.rest)[:, 0], minlength=len(taxonomy.verbs)) for each in lessons]
    )
    spread = (counts > 0).std(0) + 0.05
    trees = ExtraTreesRegressor(TREES, max_features=0.1, min_samples_leaf=4, random_state=seed)
    targets = (counts > 0) / spread
    trees.fit(known.flat(), targets if len(spread) > 1 else targets[:, 0])
    by_trees = trees.predict(asked.flat()).reshape(len(beginnings), -1) * spread
    videos = np.array([lesson.video for lesson in lessons])
    return np.asarray((by_trees + _one_model_for_all(known, asked, counts, videos)) / 2)


def _one_model_for_all(
    known: _Summaries, asked: _Summaries, counts: NDArray[np.integer], videos: NDArray[np.int64]
) -> Matrix:
    from sklearn.linear_model import LogisticRegression

    happens, amounts = counts > 0, np.log1p(counts)
    usual = happens.mean(0)
    if happens.all() or len(set(videos)) < 2:
        return np.tile(usual, (len(asked.counts), 1))
    targets = np.hstack([happens - usual, (amounts - amounts.mean(0)) / (amounts.std(0) + 0.05)])

    def clues(pasts: _Summaries, estimates: Matrix) -> Matrix:
        """Return (pasts × verbs, clues)."""
        excess, amount = np.hsplit(estimates, 2)
        likely = (usual + excess).clip(0, 1)
        prior, own, seen = _log_odds(usual, 0.001), np.log1p(pasts.verbs), pasts.verbs > 0
        length, seconds = np.hsplit(pasts.sizes, 2)
        columns = [
            *(prior, _log_odds(likely, 0.02), excess / (happens.std(0) + 0.05), amount),
            *(own, seen, np.sqrt(pasts.recent_verbs)),
            *(length, seconds, np.log(likely.sum(1, keepdims=True) + 1e-3)),
            *(seen * prior, own * prior, seconds * prior, seen * length),
        ]
        return np.stack(np.broadcast_arrays(*columns), -1).reshape(-1, len(columns))

    for_known, for_asked = _from_similar_pasts(known, asked, targets, videos)
    model = LogisticRegression(solver="newton-cholesky")
    rows = np.tile((usual > 0) | happens[:, usual > 0].all(), len(happens))
    model.fit(clues(known, for_known)[rows], happens.ravel()[rows])
    return np.reshape(model.predict_proba(clues(asked, for_asked))[:, 1], (len(for_asked), -1))


def _from_similar_pasts(
    known: _Summaries, asked: _Summaries, targets: Matrix, videos: NDArray[np.int64]
) -> tuple[Matrix, Matrix]:
    """Kernel ridge regression. A known past's own estimate is made without its video."""
    from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances

    rarity = np.sqrt(np.log(len(videos) / (1 + (known.counts > 0).sum(0))).clip(0.1))

    def likeness(pasts: _Summaries) -> Matrix:
        whole = cosine_similarity(np.log1p(pasts.counts) * rarity, np.log1p(known.counts) * rarity)
        lately = cosine_similarity(np.sqrt(pasts.recent) * rarity, np.sqrt(known.recent) * rarity)
        apart = euclidean_distances(pasts.sizes, known.sizes, squared=True)
        alike = np.exp(0.7 * whole + 0.3 * lately - 1 - apart / 16)
        return np.asarray(alike + 0.3 * np.exp(-apart / 9))

    inverse = np.linalg.inv(likeness(known) + RIDGE * np.eye(len(videos)))
    weights, held_out = inverse @ targets, targets.copy()
    for video in np.unique(videos):
        own = videos == video
        held_out[own] -= np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
    return held_out, likeness(asked) @ weights


def _log_odds(probability: Matrix, margin: float) -> Matrix:
    return np.log((probability + margin) / (1 - probability + margin))
