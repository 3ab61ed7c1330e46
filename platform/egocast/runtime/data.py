"""Mapping a model over items with Ray Data."""

import logging
import pickle
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import uuid4

import ray
import ray.data
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayError, RayTaskError

from egocast.core.errors import EgocastError
from egocast.core.garbage import collect_rarely
from egocast.core.progress import Report
from egocast.runtime.resources import cpus_per_worker, machines
from egocast.runtime.retrying import WorkersLostError, with_new_workers
from egocast.runtime.watching import watching
from egocast.stages.executor import Item, Model, Result
from egocast.storage.failures import explaining_failures

MOST_BLOCKS = 512
LOSSES = (RayActorError, ObjectLostError, OutOfMemoryError)


def map_items(
    load: Callable[[], Model],
    apply: Callable[[Model, Item, Report], Result],
    items: Sequence[Item],
    report: Report,
    *,
    workers: int,
    gpus: float,
    most_cpus: int,
) -> list[Result]:
    results: dict[int, Result] = {}

    def attempt() -> None:
        rows = [
            {"index": index, "item": pickle.dumps(item)}
            for index, item in enumerate(items)
            if index not in results
        ]
        if not rows:
            return
        copies, names = min(workers, len(rows)), list[str]()

        def named() -> dict[str, Any]:
            names.append(uuid4().hex)
            return {"name": names[-1]}

        mapped = ray.data.from_items(rows, override_num_blocks=min(len(rows), MOST_BLOCKS)).map(
            _Worker,
            fn_constructor_args=(load, apply, remote_report),
            compute=ray.data.ActorPoolStrategy(size=copies, max_tasks_in_flight_per_actor=1),
            num_cpus=cpus_per_worker(machines(), copies, gpus, most_cpus),
            num_gpus=gpus,
            ray_remote_args_fn=named,
            max_restarts=0,  # An item that crashes its worker would otherwise do so for ever.
        )
        try:
            for row in mapped.iter_rows():
                results[row["index"]] = result = pickle.loads(row["result"])
                if isinstance(result, EgocastError):
                    raise result
        except RayError as error:
            if isinstance(error, RayTaskError) and not isinstance(error.cause, LOSSES):
                raise
            raise WorkersLostError from error
        finally:  # After a failure Ray Data would leave the others holding their CPUs and GPUs.
            for name in names:
                with suppress(ValueError):
                    ray.kill(ray.get_actor(name))

    _silence()
    with watching(report) as remote_report:
        with_new_workers(attempt, report)
    return [results[index] for index in range(len(items))]


class _Worker:
    def __init__(
        self, load: Callable[[], Any], apply: Callable[[Any, Any, Report], Any], report: Report
    ) -> None:
        collect_rarely()
        self.load, self.apply, self.report = load, apply, report

    @cached_property
    def model(self) -> Any:
        return self.load()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            with explaining_failures():
                result = self.apply(self.model, pickle.loads(row["item"]), self.report)
        except EgocastError as error:  # Returned, it reaches the user without Ray's traceback.
            result = error
        return {"index": row["index"], "result": pickle.dumps(result)}


def _silence() -> None:
    # max_restarts has no named parameter yet.
    warnings.filterwarnings("ignore", "`ray_remote_args.*` is deprecated")
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # What it would log is raised too.
