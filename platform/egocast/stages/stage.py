"""A stage: work that is done unless its artifacts exist."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec

from pydantic import TypeAdapter

from egocast.core.locations import Location
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.stages.executor import Executor
from egocast.storage.artifacts import Artifact, Store, missing
from egocast.storage.files import cache_folder, pack, remove, unpack
from egocast.storage.identity import identify
from egocast.training.checkpoints import Checkpoints
from egocast.training.loop import fit
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe, Strategy

Inputs = ParamSpec("Inputs")


HISTORY = TypeAdapter(list[Update])


class Work(NamedTuple):
    folder: Path
    """Where the stage puts its files. Workers may be on other nodes, and cannot."""
    drafts: Location
    """Where any node keeps what is of use only until the stage is done."""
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
        checkpoints = Checkpoints(self.drafts / "last.pt", self.executor.checkpoint_minutes)

        def work(report: Report) -> dict[str, bytes]:
            with tempfile.TemporaryDirectory(dir=cache_folder("drafts")) as folder:
                fit(
                    objective,
                    Path(folder),
                    report,
                    recipe=recipe,
                    seed=seed,
                    precision=precision,
                    strategy=strategy,
                    checkpoints=checkpoints,
                )
                return pack(Path(folder))

        unpack(self.executor.train(work, self.report), self.folder)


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
        return not missing(self.artifacts)

    def history(self) -> list[Update]:
        """Return the curves and notes that were reported while its one artifact was made."""
        if len(self.artifacts) != 1 or "history.json" not in self.artifact.manifest.files:
            return []
        return HISTORY.validate_json((self.artifact.location / "history.json").read_bytes())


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
                # By step, since a training that is taken up again tells its curves again.
                history: dict[tuple[int, str], Update] = {}

                def record(update: Update) -> None:
                    if update.curves or update.note:
                        if (key := (update.step, update.note)) in history:
                            update = replace(update, curves={})
                        history.setdefault(key, replace(update, advance=0, total=None))
                    report(update)

                drafts = artifact.root / "checkpoints"
                with _unless_made(artifact), artifact.write() as folder:
                    function(Work(folder, drafts, executor, record), *arguments, **inputs)
                    if history:
                        (folder / "history.json").write_bytes(
                            HISTORY.dump_json([*history.values()])
                        )
                remove(drafts)

            return Stage(name, (artifact,), build)

        return describe

    return decorate


@contextmanager
def _unless_made(artifact: Artifact) -> Iterator[None]:
    """A job that finishes the same artifact first removes the checkpoints under this one."""
    try:
        yield
    except FileNotFoundError:
        if not artifact.exists:
            raise
