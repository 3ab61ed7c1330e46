"""The Executor that runs on Ray, starting it only once there is work for it."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import torch

from egocast.core.progress import Report
from egocast.runtime.cluster import connected
from egocast.stages.executor import Item, Model, Need, Result

if TYPE_CHECKING:
    from egocast.runtime.train import Trainers
    from egocast.runtime.tune import Conductor

WORKER_START_SECONDS = 5
# How many copies of a model share one worker's GPU. Each decodes on CPUs of its own.
COPIES_PER_GPU: dict[Need, int] = {"large": 1, "decoding": 2, "small": 4}


class RayExecutor(ExitStack):
    def __init__(
        self,
        *,
        workers: int,
        gpus_per_worker: float,
        checkpoint_minutes: float = 10,
        most_cpus: int | None = None,
    ) -> None:
        """`most_cpus` leaves the cluster's others to the trials that run beside this one."""
        super().__init__()
        self.workers, self.gpus_per_worker = workers, gpus_per_worker
        self.checkpoint_minutes, self.most_cpus = checkpoint_minutes, most_cpus
        self._trainers: Trainers | None = None

    def map(
        self,
        load: Callable[[], Model],
        apply: Callable[[Model, Item, Report], Result],
        items: Sequence[Item],
        report: Report,
        need: Need = "large",
    ) -> list[Result]:
        is_spread = need == "cpu" or (need == "small" and not self.gpus_per_worker)
        done: list[Result] = []
        if is_spread and (need == "cpu" or not torch.cuda.is_available()):
            done = _while_brief(load, apply, items, report)
        if len(done) == len(items):
            return done
        self.release_workers()
        cpus = self._connect(0 if is_spread else self.gpus_per_worker)
        from egocast.runtime.data import map_items

        workers, gpus = cpus, 0.0
        if not is_spread:
            copies = min(COPIES_PER_GPU[need], max(1, cpus // self.workers))
            copies = copies if self.gpus_per_worker == 1 else 1  # A share was sized for one.
            # Ray counts in ten-thousandths, and thirds must not add up to more than a GPU.
            workers, gpus = (
                copies * self.workers,
                math.floor(1e4 * self.gpus_per_worker / copies) / 1e4,
            )
        return done + map_items(
            load, apply, items[len(done) :], report, workers=workers, gpus=gpus, most_cpus=cpus
        )

    def train(self, fit: Callable[[Report], Result], report: Report) -> Result:
        cpus = self._connect(self.gpus_per_worker)
        if self._trainers is None:
            from egocast.runtime.train import Trainers

            trainers = Trainers(workers=self.workers, gpus=self.gpus_per_worker)
            self._trainers = self.enter_context(trainers)
        return self._trainers.train(fit, report, most_cpus=cpus)

    def release_workers(self) -> None:
        """Free the CPUs and GPUs of those that wait for another training."""
        if self._trainers:
            self._trainers.close()

    def room_for_trials(self) -> int:
        """Return how many trials fit at once, each with its own CPUs and GPUs for its workers."""
        cpus = self._connect(self.gpus_per_worker)
        from egocast.runtime.resources import machines, room

        return max(
            1, min(cpus, room(machines(), cpus=1, gpus=self.gpus_per_worker)) // self.workers
        )

    def run_trials(self, conductor: "Conductor", *, rungs: int, at_once: int) -> None:
        self.release_workers()
        cpus = self._connect(self.gpus_per_worker)
        from egocast.runtime.tune import run_trials

        run_trials(conductor, rungs=rungs, at_once=at_once, cpus_each=cpus // at_once)

    def _connect(self, gpus: float) -> int:
        """Return how many CPUs its workers may have between them."""
        self.enter_context(connected(workers=self.workers))
        from egocast.runtime.resources import usable_cpus

        return self.most_cpus or usable_cpus(gpus)


def _while_brief(
    load: Callable[[], Model],
    apply: Callable[[Model, Item, Report], Result],
    items: Sequence[Item],
    report: Report,
) -> list[Result]:
    """Do the first items here, for as long as the rest look quicker to do than to hand over."""
    model, started, done = load(), time.monotonic(), list[Result]()
    for item in items:
        spent = time.monotonic() - started
        if spent > 1 and spent / len(done) * (len(items) - len(done)) > 2 * WORKER_START_SECONDS:
            break
        done.append(apply(model, item, report))
    return done
