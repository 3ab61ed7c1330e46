"""Running the training loop on Ray Train's workers."""

import logging
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.exceptions import (
    WorkerGroupStartupTimeoutError,
    WorkerHealthCheckFailedError,
)
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update
from egocast.runtime.cluster import is_embedded
from egocast.runtime.resources import cpus_per_worker, machines
from egocast.runtime.retrying import WorkersLostError, with_new_workers
from egocast.runtime.watching import watching
from egocast.stages.executor import Result
from egocast.storage.failures import explaining_failures


class _PeerGPUs(Backend):
    share_cuda_visible_devices = True


class _NoRendezvousServer(BackendConfig):
    """PyTorch's would listen on every interface, so workers on one machine meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _PeerGPUs


class _Trainer(DataParallelTrainer):
    def _register_sigint_handler(self, controller: object) -> None:
        """Leave Ctrl-C alone. Ray's handler would stay for good, and exit as if all were well."""


def train_workers(
    fit: Callable[[Report], Result], report: Report, *, workers: int, gpus: float, most_cpus: int
) -> Result:
    """Workers that die are replaced, and `fit` takes up its own checkpoint."""
    logging.getLogger("ray.train").setLevel(logging.ERROR)

    def attempt() -> Result:
        while True:
            cpus = cpus_per_worker(machines(), workers, gpus, most_cpus)
            try:
                return _train(partial(fit, remote_report), workers=workers, cpus=cpus, gpus=gpus)
            except ray.train.ControllerError as failure:
                if not isinstance(failure.controller_failure, WorkerGroupStartupTimeoutError):
                    raise WorkersLostError from failure.controller_failure
                report(Update(event=f"Waiting for the cluster to have room for workers={workers}."))
            except ray.train.WorkerGroupError as failure:
                errors = list(failure.worker_failures.values())
                if mistake := next((e for e in errors if isinstance(e, EgocastError)), None):
                    raise mistake from None
                if lost := next(filter(_tells_of_a_death, errors), None):
                    raise WorkersLostError from lost
                raise

    with watching(report) as remote_report:
        return with_new_workers(attempt, report)


def _tells_of_a_death(error: Exception) -> bool:
    """Its peers may notice before Ray does, and a rival job may have removed the checkpoints."""
    is_gone = isinstance(error, WorkerHealthCheckFailedError | FileNotFoundError)
    return is_gone or any(backend in str(error).lower() for backend in ("gloo", "nccl"))


def _train(fit: Callable[[], Result], *, workers: int, cpus: int, gpus: float) -> Result:
    backend = "nccl" if gpus >= 1 else "gloo"  # NCCL refuses two workers on one GPU.
    # It holds only Ray Train's own notes, which no other node needs.
    with tempfile.TemporaryDirectory(prefix="egocast-", ignore_cleanup_errors=True) as folder:
        rendezvous = Path(folder, "rendezvous") if is_embedded() and workers > 1 else None
        config: BackendConfig = _NoRendezvousServer()
        if workers > 1 and not rendezvous:
            from ray.train.torch import TorchConfig

            config = TorchConfig(backend)
        trainer = _Trainer(
            lambda: _work(fit, backend, rendezvous, gpus=gpus),
            backend_config=config,
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=gpus > 0,
                resources_per_worker={"CPU": cpus} | ({"GPU": gpus} if gpus else {}),
            ),
            run_config=ray.train.RunConfig(
                name=Path(folder).name,
                storage_path=folder,
                failure_config=FailureConfig(controller_failure_limit=0),
            ),
        )
        outcome: Any = trainer.fit()
        return cast(Result, outcome.return_value)


def _work(
    fit: Callable[[], Result], backend: str, rendezvous: Path | None, *, gpus: float
) -> Result:
    # Ray Train's controller imports this module too, and has no use for PyTorch.
    import torch

    if gpus:
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    if rendezvous:
        context = ray.train.get_context()
        rank, workers = context.get_world_rank(), context.get_world_size()
        torch.distributed.init_process_group(
            backend, f"file://{rendezvous}", rank=rank, world_size=workers
        )
    with explaining_failures():
        result = fit()
    if rendezvous:
        torch.distributed.destroy_process_group()
    return result
