"""Where a stage's work runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from egocast.core.progress import Report

Model = TypeVar("Model")
Item = TypeVar("Item")
Result = TypeVar("Result")

Need = Literal["large", "decoding", "small", "cpu"]
"""A small model gains little from a second thread or a whole GPU, so there are more copies of it.
One that needs `cpu` has no use for a GPU, and one that waits for `decoding` shares its GPU."""


class Executor(Protocol):
    checkpoint_minutes: float

    def map(
        self,
        load: Callable[[], Model],
        apply: Callable[[Model, Item, Report], Result],
        items: Sequence[Item],
        report: Report,
        need: Need = "large",
    ) -> list[Result]:
        """Apply a model, loaded once per worker, to each item. Results come in the items' order."""
        ...

    def train(self, fit: Callable[[Report], Result], report: Report) -> Result:
        """Call `fit` on every worker, within one process group, and return the first's result."""
        ...


@dataclass
class InlineExecutor:
    """Does the work in this process, where a debugger can follow it."""

    checkpoint_minutes: float = 10

    def map(
        self,
        load: Callable[[], Model],
        apply: Callable[[Model, Item, Report], Result],
        items: Sequence[Item],
        report: Report,
        need: Need = "large",
    ) -> list[Result]:
        model = load()
        return [apply(model, item, report) for item in items]

    def train(self, fit: Callable[[Report], Result], report: Report) -> Result:
        return fit(report)
