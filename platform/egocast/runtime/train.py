"""Running the training loop on Ray Train's workers."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from egocast.core.errors import EgocastError
from egocast.core.progress import Report
from egocast.runtime.resources import cpus_per_worker
from egocast.runtime.watching import watching


class _PeerGPUs(Backend):
    share_cuda_visible_devices = True


class _NoRendezvousServer(BackendConfig):
    """TorchTrainer's server would listen on every interface and query DNS; ours meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _PeerGPUs


class _Trainer(DataParallelTrainer):
    def _register_sigint_handler(self, controller: object) -> None:
        """Leave Ctrl-C alone. Ray's handler would stay for good, and exit as if all were well."""


def train_workers(
    fit: Callable[[Report], None],
    report: Report,
    *,
    workers: int,
    gpus: float,
    most_cpus: int,
    scratch: Path,
) -> None:
    resources = {"CPU": cpus_per_worker(workers, most_cpus)} | ({"GPU": gpus} if gpus else {})
    scaling = ray.train.ScalingConfig(
        num_workers=workers, use_gpu=gpus > 0, resources_per_worker=resources
    )
    logging.getLogger("ray.train").setLevel(logging.ERROR)
    scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder,
        watching(report) as remote_report,
    ):
        trainer = _Trainer(
            lambda: _work(fit, remote_report, Path(folder, "rendezvous"), gpus=gpus),
            backend_config=_NoRendezvousServer(),
            scaling_config=scaling,
            run_config=ray.train.RunConfig(
                name=Path(folder).name,
                storage_path=str(scratch),
                failure_config=FailureConfig(controller_failure_limit=2),
            ),
        )
        try:
            trainer.fit()
        except ray.train.WorkerGroupError as failure:
            mistakes = (e for e in failure.worker_failures.values() if isinstance(e, EgocastError))
            raise next(mistakes, failure) from None


def _work(fit: Callable[[Report], None], report: Report, rendezvous: Path, *, gpus: float) -> None:
    # Ray Train's controller imports this module too, and has no use for PyTorch.
    import torch

    context = ray.train.get_context()
    if gpus:
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    if context.get_world_size() > 1:
        torch.distributed.init_process_group(
            "nccl" if gpus >= 1 else "gloo",  # NCCL refuses two workers on one GPU.
            init_method=f"file://{rendezvous}",
            rank=context.get_world_rank(),
            world_size=context.get_world_size(),
        )
    fit(report)
    if context.get_world_size() > 1:
        torch.distributed.destroy_process_group()
