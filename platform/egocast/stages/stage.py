"""A stage: work that is done unless its artifacts exist."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec

from egocast.core.progress import Report, Update
from egocast.stages.executor import Executor
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.identity import identify

Inputs = ParamSpec("Inputs")


class Work(NamedTuple):
    folder: Path
    """Where the stage puts its files."""
    executor: Executor
    report: Report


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

    def curves(self) -> list[Update]:
        """Return the points that were reported while the artifacts were made."""
        files = (artifact.folder / "curves.json" for artifact in self.artifacts)
        points = [
            point for file in files if file.exists() for point in json.loads(file.read_text())
        ]
        return [Update(step=step, curves=curves) for step, curves in points]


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
                    if update.curves:
                        points.append((update.step, update.curves))
                    report(update)

                with artifact.write() as folder:
                    function(Work(folder, executor, record), *arguments, **inputs)
                    if points:
                        (folder / "curves.json").write_text(json.dumps(points))

            return Stage(name, (artifact,), build)

        return describe

    return decorate
