"""Where a stage's work runs."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeVar

from egocast.core.progress import Report

Model = TypeVar("Model")
Item = TypeVar("Item")
Result = TypeVar("Result")

Need = Literal["large", "small", "cpu"]
"""A small model gains little from a second thread, so without GPUs each core gets a copy of it.
One that needs `cpu` has no use for a GPU either."""


class Executor(Protocol):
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

    def train(self, fit: Callable[[Report], None], report: Report) -> None:
        """Call `fit` on every worker, within one process group."""
        ...


class InlineExecutor:
    """Does the work in this process, where a debugger can follow it."""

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

    def train(self, fit: Callable[[Report], None], report: Report) -> None:
        fit(report)
