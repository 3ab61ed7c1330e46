"""Running trainings on Ray Train's workers."""

import logging
import pickle
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

import ray.train
from ray.exceptions import RayActorError, RayError
from ray.train.v2._internal.exceptions import (
    WorkerGroupStartupTimeoutError,
    WorkerHealthCheckFailedError,
)

from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update
from egocast.runtime.dispatcher import Dispatcher
from egocast.runtime.nodes import on_node
from egocast.runtime.resources import cpus_per_worker, machines
from egocast.runtime.retrying import WorkersLostError, with_new_workers
from egocast.runtime.watching import watching
from egocast.stages.executor import Result

LEAVING_SECONDS = 30


class Trainers(ExitStack):
    """Workers take seconds to start, so they stay from one training to the next until closed."""

    def __init__(self, *, workers: int, gpus: float) -> None:
        super().__init__()
        self.workers, self.gpus = workers, gpus
        self._dispatcher: Any = None
        self._is_busy = False
        logging.getLogger("ray.train").setLevel(logging.ERROR)

    def train(self, fit: Callable[[Report], Result], report: Report, *, most_cpus: int) -> Result:
        """Workers that die are replaced, and `fit` takes up its own checkpoint."""

        def attempt() -> Result:
            while True:
                try:
                    return self._ask(partial(fit, remote_report), most_cpus)
                except ray.train.ControllerError as failure:
                    if not isinstance(failure.controller_failure, WorkerGroupStartupTimeoutError):
                        raise WorkersLostError from failure.controller_failure
                    waiting = f"Waiting for the cluster to have room for workers={self.workers}."
                    report(Update(event=waiting))
                except ray.train.WorkerGroupError as failure:
                    errors = list(failure.worker_failures.values())
                    if mistake := next((e for e in errors if isinstance(e, EgocastError)), None):
                        raise mistake from None
                    if lost := next(filter(_tells_of_a_death, errors), None):
                        raise WorkersLostError from lost
                    raise
                except RayActorError as failure:
                    raise WorkersLostError from failure

        with watching(report) as remote_report:
            return with_new_workers(attempt, report)

    def _ask(self, fit: Callable[[], Result], most_cpus: int) -> Result:
        if self._dispatcher is None:
            self._start(cpus_per_worker(machines(), self.workers, self.gpus, most_cpus))
        try:
            self._is_busy = True
            answer = ray.get(self._dispatcher.ask.remote([ray.put(fit)]))
            self._is_busy = False
            if isinstance(answer, Exception):
                raise answer
        except BaseException:
            self.close()
            raise
        return cast(Result, pickle.loads(answer))

    def _start(self, cpus: int) -> None:
        # It holds only Ray Train's own notes, which no other node needs.
        folder = self.enter_context(
            tempfile.TemporaryDirectory(prefix="egocast-", ignore_cleanup_errors=True)
        )
        # Each worker waits in a call of its own, beside the driver's question and a dismissal.
        threads = self.workers + 2
        actor = ray.remote(Dispatcher).options(num_cpus=0, max_concurrency=threads, **on_node())
        self._dispatcher = actor.remote(Path(folder), self.workers, cpus, self.gpus)
        self.callback(self._dismiss)

    def _dismiss(self) -> None:
        """Busy workers are not waited for: they stop when they find nobody to report to."""
        dispatcher, self._dispatcher = self._dispatcher, None
        with suppress(RayError):
            ray.get(dispatcher.dismiss.remote(), timeout=0 if self._is_busy else LEAVING_SECONDS)


def _tells_of_a_death(error: Exception) -> bool:
    """Its peers may notice before Ray does, and a rival job may have removed the checkpoints."""
    is_gone = isinstance(error, WorkerHealthCheckFailedError | FileNotFoundError)
    return is_gone or any(backend in str(error).lower() for backend in ("gloo", "nccl"))
