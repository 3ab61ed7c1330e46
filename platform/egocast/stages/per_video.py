"""Stages that keep an artifact for each video, so that adding one video costs one video."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from egocast.core.errors import VideoError
from egocast.core.progress import Report, Update
from egocast.media.footage import Footage
from egocast.stages.damage import refuse_damage
from egocast.stages.executor import Executor, Item, Model, Need
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Artifact, Store, missing
from egocast.storage.identity import identify

Part = TypeVar("Part")


class Saveable(Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class VideoTask(Generic[Item, Part]):
    source: Item
    num_segments: int
    artifacts: Mapping[Part, Artifact]


def per_video_stage(
    name: str,
    tasks: Sequence[VideoTask[Item, Part]],
    load: Callable[[], Model],
    make: Callable[[Model, Item, Sequence[Part], Report], Mapping[Part, Saveable]],
    need: Need = "large",
) -> Stage:
    """`make` is asked for the parts that a video still lacks."""
    artifacts = tuple(each for task in tasks for each in task.artifacts.values())

    def store_video(model: Model, task: VideoTask[Item, Part], report: Report) -> str | None:
        """A damaged video is reported, and does not stop the others."""
        # A worker that failed may have stored some of them.
        lacking = {part: each for part, each in task.artifacts.items() if not each.exists}
        try:
            made = make(model, task.source, list(lacking), report) if lacking else {}
        except VideoError as error:
            return str(error)
        for part, artifact in lacking.items():
            with artifact.write() as folder:
                made[part].save(folder)
        return None

    def build(executor: Executor, report: Report) -> None:
        absent = set(missing(artifacts))
        left = [
            replace(task, artifacts=lacking)
            for task in tasks
            if (lacking := {part: each for part, each in task.artifacts.items() if each in absent})
        ]
        # A video that is in two splits is read once.
        left = list({identify(task.artifacts): task for task in left}.values())
        # The longest go first, so that no worker is left with a long one at the end.
        left.sort(key=lambda task: -task.num_segments)

        report(Update(total=sum(task.num_segments * len(task.artifacts) for task in left)))
        failures = executor.map(load, store_video, left, report, need)
        refuse_damage([task.source for task in left], failures)

    return Stage(name, artifacts, build)


def footage_identity(store: Store, pieces: Sequence[Footage]) -> object:
    """What a recording's frames and sound depend on: its files' content, and its times."""
    return [(store.digest(each.path), each.info.frame_rate, each.spans) for each in pieces]
