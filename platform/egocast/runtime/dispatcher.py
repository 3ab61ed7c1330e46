"""An actor that runs one Ray Train job, and hands its workers one training after another."""

import gc
import pickle
import threading
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import ray.train
from ray.train.backend import Backend, BackendConfig
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2.api.config import FailureConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from egocast.core.garbage import collect_rarely
from egocast.runtime.cluster import is_embedded
from egocast.storage.failures import explaining_failures

Training = list[Any]
"""A reference to a function. In a list, it passes through without being loaded."""


class Dispatcher:
    def __init__(self, folder: Path, workers: int, cpus: int, gpus: float) -> None:
        self.trainings = [SimpleQueue[Training | None]() for _ in range(workers)]
        self.answers = SimpleQueue[bytes | Exception]()
        trainer = _trainer(ray.get_runtime_context().current_actor, folder, workers, cpus, gpus)
        self.job = threading.Thread(target=self._run, args=[trainer], daemon=True)
        self.job.start()

    def ask(self, training: Training) -> bytes | Exception:
        """Return the first worker's pickled result, or what ended the job."""
        for queue in self.trainings:
            queue.put(training)
        return self.answers.get()

    def next_training(self, rank: int) -> Training | None:
        return self.trainings[rank].get()

    def answer(self, result: bytes) -> None:
        self.answers.put(result)

    def dismiss(self) -> None:
        for queue in self.trainings:
            queue.put(None)
        self.job.join()

    def _run(self, trainer: DataParallelTrainer) -> None:
        try:
            trainer.fit()
        except Exception as error:
            self.answers.put(error)


class _PeerGPUs(Backend):
    share_cuda_visible_devices = True


class _NoRendezvousServer(BackendConfig):
    """PyTorch's would listen on every interface, so workers on one machine meet in a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _PeerGPUs


class _Trainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """There is no dataset to share out, so no process is started for that."""
        usual = super()._create_default_callbacks()
        return [each for each in usual if not isinstance(each, DatasetsCallback)]


def _trainer(dispatcher: Any, folder: Path, workers: int, cpus: int, gpus: float) -> _Trainer:
    backend = "nccl" if gpus >= 1 else "gloo"  # NCCL refuses two workers on one GPU.
    rendezvous = folder / "rendezvous" if is_embedded() and workers > 1 else None
    config: BackendConfig = _NoRendezvousServer()
    if workers > 1 and not rendezvous:
        from ray.train.torch import TorchConfig

        config = TorchConfig(backend)
    return _Trainer(
        lambda: _work(dispatcher, backend, rendezvous, gpus=gpus),
        backend_config=config,
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers,
            use_gpu=gpus > 0,
            resources_per_worker={"CPU": cpus} | ({"GPU": gpus} if gpus else {}),
        ),
        run_config=ray.train.RunConfig(
            name=folder.name,
            storage_path=str(folder),
            failure_config=FailureConfig(controller_failure_limit=0),
        ),
    )


def _work(dispatcher: Any, backend: str, rendezvous: Path | None, *, gpus: float) -> None:
    collect_rarely()
    # Ray Train's controller imports this module too, and has no use for PyTorch.
    import torch

    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if gpus:
        from ray.train.torch import get_device

        torch.cuda.set_device(get_device())
    if rendezvous:
        torch.distributed.init_process_group(
            backend, f"file://{rendezvous}", rank=rank, world_size=workers
        )
    while training := ray.get(dispatcher.next_training.remote(rank)):
        with explaining_failures():
            result = ray.get(*training)()
        if rank == 0:
            ray.get(dispatcher.answer.remote(pickle.dumps(result)))
        if gpus:  # The next training goes by how much of the GPU is free.
            gc.collect()
            torch.cuda.empty_cache()
    if rendezvous:
        torch.distributed.destroy_process_group()
