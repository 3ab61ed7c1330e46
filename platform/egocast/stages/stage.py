"""A stage: work that is done unless its artifacts exist."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec

from pydantic import TypeAdapter

from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.stages.executor import Executor
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.identity import identify
from egocast.training.loop import fit
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe, Strategy

Inputs = ParamSpec("Inputs")


HISTORY = TypeAdapter(list[Update])


class Work(NamedTuple):
    folder: Path
    """Where the stage puts its files."""
    executor: Executor
    report: Report

    def train(
        self,
        objective: Callable[[], Objective],
        recipe: Recipe,
        seed: int,
        precision: Precision,
        strategy: Strategy = "ddp",
    ) -> None:
        """Train on the executor's workers, and save the result in the folder."""

        self.executor.train(
            partial(
                fit,
                objective,
                self.folder,
                recipe=recipe,
                seed=seed,
                precision=precision,
                strategy=strategy,
            ),
            self.report,
        )


@dataclass(frozen=True)
class Stage:
    name: str
    artifacts: tuple[Artifact, ...]
    build: Callable[[Executor, Report], None]

    @property
    def artifact(self) -> Artifact:
        (only,) = self.artifacts
        return only

    @property
    def identity(self) -> str:
        return self.artifact.identity if len(self.artifacts) == 1 else identify(self.artifacts)

    @property
    def is_done(self) -> bool:
        return all(artifact.exists for artifact in self.artifacts)

    def history(self) -> list[Update]:
        """Return the curves and notes that were reported while the artifacts were made."""
        files = (artifact.folder / "history.json" for artifact in self.artifacts)
        return [
            update
            for file in files
            if file.exists()
            for update in HISTORY.validate_json(file.read_bytes())
        ]


def stage(
    name: str, *, version: int
) -> Callable[
    [Callable[Concatenate[Work, Inputs], None]], Callable[Concatenate[Store, Inputs], Stage]
]:
    """Turn a function that fills a folder into one that describes that work as a Stage.

    The artifact's identity is a hash of the function's arguments, so it cannot depend on anything
    that the identity misses. Raise `version` when the same arguments come to give another result.
    """

    def decorate(
        function: Callable[Concatenate[Work, Inputs], None],
    ) -> Callable[Concatenate[Store, Inputs], Stage]:
        def describe(store: Store, /, *arguments: Inputs.args, **inputs: Inputs.kwargs) -> Stage:
            artifact = store.artifact(name, version, arguments, inputs)

            def build(executor: Executor, report: Report) -> None:
                points = []

                def record(update: Update) -> None:
                    if update.curves or update.note:
                        points.append(replace(update, advance=0, total=None))
                    report(update)

                with artifact.write() as folder:
                    function(Work(folder, executor, record), *arguments, **inputs)
                    if points:
                        (folder / "history.json").write_bytes(HISTORY.dump_json(points))

            return Stage(name, (artifact,), build)

        return describe

    return decorate
