"""The Executor that runs on Ray, starting it only once there is work for it."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from egocast.core.progress import Report
from egocast.runtime.cluster import connected
from egocast.stages.executor import Item, Model, Result


class RayExecutor(ExitStack):
    def __init__(self, *, workers: int, gpus_per_worker: float, scratch: Path) -> None:
        super().__init__()
        self.workers, self.gpus_per_worker, self.scratch = workers, gpus_per_worker, scratch

    def map(
        self,
        load: Callable[[], Model],
        apply: Callable[[Model, Item, Report], Result],
        items: Sequence[Item],
        report: Report,
        *,
        is_light: bool = False,
    ) -> list[Result]:
        self._connect()
        from egocast.runtime.data import map_items
        from egocast.runtime.resources import usable_cpus

        workers, gpus = (usable_cpus(), 0.0) if is_light else (self.workers, self.gpus_per_worker)
        return map_items(load, apply, items, report, workers=workers, gpus=gpus)

    def train(self, fit: Callable[[Report], None], report: Report) -> None:
        self._connect()
        from egocast.runtime.train import train_workers

        train_workers(
            fit, report, workers=self.workers, gpus=self.gpus_per_worker, scratch=self.scratch
        )

    def _connect(self) -> None:
        self.enter_context(connected(workers=self.workers))
