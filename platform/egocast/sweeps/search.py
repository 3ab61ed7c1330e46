"""Proposing the settings of the next trial."""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from egocast.sweeps.space import Range, Space, Values

VARIANT = "variant"
# A sampler that keeps proposing what has been tried has run out of ideas.
MOST_REPEATS = 200


@dataclass(frozen=True)
class Proposal:
    variant: str | None
    values: Values
    number: int
    """What Optuna knows it by."""


class Search:
    """Never proposes the same settings twice, nor samples any that a job would refuse."""

    def __init__(
        self,
        space: Space,
        whole_numbers: Collection[str],
        seed: int,
        earlier: Sequence[Values],
        accepts: Callable[[str | None, Values], bool],
    ) -> None:
        """`earlier` are the `choices` of an interrupted sweep, which are proposed again first."""
        self.space, self.whole_numbers, self.accepts = space, whole_numbers, accepts
        self.choices: list[Values] = []
        self.study: Any = None
        proposals: Iterator[Proposal]
        if space.search == "grid":
            proposals = (Proposal(*each, number) for number, each in enumerate(space.grid()))
        else:
            import optuna  # Takes half a second to import.

            optuna.logging.set_verbosity(optuna.logging.ERROR)
            # Offset by what came before, or it would draw those very trials again.
            seed = (seed + len(earlier)) % 2**32
            random_first = max(2, min(10, space.budget // 3))
            self.study = optuna.create_study(
                direction="minimize" if space.is_minimized else "maximize",
                sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_first)
                if space.search == "optuna"
                else optuna.samplers.RandomSampler(seed),
            )
            for choices in earlier:
                self.study.enqueue_trial(choices)
            proposals = self._sample()
        self.proposals: Iterator[Proposal] = itertools.islice(proposals, space.budget)

    def tell(self, proposal: Proposal, score: float | None) -> None:
        """`score` is None if the trial failed or was stopped."""
        if self.study:
            from optuna.trial import TrialState

            self.study.tell(proposal.number, score, TrialState.PRUNED if score is None else None)

    def _sample(self) -> Iterator[Proposal]:
        repeats = 0
        while repeats < MOST_REPEATS:
            trial, names = self.study.ask(), list(self.space.variants)
            variant = trial.suggest_categorical(VARIANT, names) if names else None
            values = {key: self._suggest(trial, key, own) for key, own in self.space.vary.items()}
            proposal = Proposal(variant, values, trial.number)
            is_new = trial.params not in self.choices and self.accepts(variant, values)
            repeats = 0 if is_new else repeats + 1
            if repeats:
                self.tell(proposal, None)
            else:
                self.choices.append(trial.params)
                yield proposal

    def _suggest(self, trial: Any, key: str, values: list[Any] | Range) -> Any:
        if not isinstance(values, Range):
            return values[trial.suggest_categorical(key, range(len(values)))]
        if key in self.whole_numbers:
            return trial.suggest_int(key, int(values.low), int(values.high), log=values.log)
        return float(f"{trial.suggest_float(key, values.low, values.high, log=values.log):.4g}")
