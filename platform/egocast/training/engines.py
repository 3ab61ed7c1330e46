"""What turns a loss into a step of the optimiser: PyTorch itself, or DeepSpeed's ZeRO."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, distributed, nn

from egocast.core.compute import autocast, current_device
from egocast.core.settings import Precision
from egocast.storage.files import pack, unpack
from egocast.training.group import place_in_group
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe, SmallRecipe, Strategy

Examples = tuple[Tensor, Tensor]
"""Their indices and their chances."""

# Libraries and the optimiser allocate what they need in the first steps, which cannot be recorded.
STEPS_BEFORE_RECORDING = 3


class Engine(Protocol):
    def learn(self, examples: Examples, weight: float, rate: float, *, is_last: bool) -> Tensor:
        """Add the gradients of one part of a batch, step after the last, and return its loss."""
        ...

    def whole_weights(self) -> AbstractContextManager[None]:
        """Every worker must enter this. Within it, the trained weights can be saved."""
        ...

    def state(self) -> object:
        """Return this worker's part of the trained weights and of the optimiser's state."""
        ...

    def restore(self, parts: Sequence[Any]) -> bool:
        """Take up every worker's `state`, and return whether these workers could."""
        ...


@contextmanager
def start_engine(
    model: Objective, recipe: Recipe, strategy: Strategy, precision: Precision
) -> Iterator[Engine]:
    if strategy == "ddp":
        is_one_piece = not _is_shared() and recipe.accumulation == 1
        can_replay = model.is_replayable and is_one_piece and current_device().type == "cuda"
        replays = isinstance(recipe, SmallRecipe) and recipe.cuda_graphs and can_replay
        yield (_Replaying if replays else _PyTorch)(model, recipe, precision)
        return
    with ExitStack() as stack:
        if not distributed.is_initialized():  # DeepSpeed needs a group, if only of one.
            backend = "nccl" if current_device().type == "cuda" else "gloo"
            rendezvous = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rendezvous")
            distributed.init_process_group(backend, f"file://{rendezvous}", rank=0, world_size=1)
            stack.callback(_leave_group)
        yield _DeepSpeed(model, recipe, precision, stage=2 if strategy == "zero2" else 3)


class _PyTorch:
    def __init__(self, model: Objective, recipe: Recipe, precision: Precision) -> None:
        self.recipe, self.precision, self.parameters = recipe, precision, _trainable(model)
        self.any_batch = torch.zeros(2, dtype=torch.long), torch.zeros(2, model.num_chances)
        self.changing = [*self.parameters, *_running_buffers(model)]
        self.model = (
            nn.parallel.DistributedDataParallel(model, init_sync=False, broadcast_buffers=False)
            if _is_shared()
            else model
        )
        self.no_exchange = getattr(self.model, "no_sync", nullcontext)
        self.optimizer = _optimizer(self.parameters, recipe)

    def learn(self, examples: Examples, weight: float, rate: float, *, is_last: bool) -> Tensor:
        with nullcontext() if is_last else self.no_exchange():
            with autocast(self.precision):
                loss: Tensor = self.model(*_on_device(examples))
            (weight * loss).backward()
        if is_last:
            self._set_rate(rate)
            self._step()
        return loss.detach()

    def _set_rate(self, rate: float) -> None:
        self.optimizer.param_groups[0]["lr"] = rate

    def _step(self) -> None:
        if self.recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def whole_weights(self) -> AbstractContextManager[None]:
        return nullcontext()

    def state(self) -> object:
        if place_in_group().rank:
            return None
        return [each.detach() for each in self.changing], self.optimizer.state_dict()["state"]

    def restore(self, parts: Sequence[Any]) -> bool:
        if _is_shared():  # DDP regroups its gradients after one step, which changes their rounding.
            self.learn(self.any_batch, weight=1, rate=0, is_last=True)
        tensors, moments = parts[0]
        for own, saved in zip(self.changing, tensors, strict=True):
            own.detach().copy_(saved)
        groups = list(self.optimizer.param_groups)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.optimizer.param_groups[:] = groups  # A recorded step reads their very tensors.
        return True


class _Replaying(_PyTorch):
    """Replays each step as one CUDA graph: launching small kernels takes longer than they do."""

    def __init__(self, model: Objective, recipe: Recipe, precision: Precision) -> None:
        super().__init__(model, recipe, precision)
        self.rate = torch.zeros((), device=current_device())
        self.optimizer.param_groups[0].update(lr=self.rate, capturable=True)
        self.stream, self.steps = torch.cuda.Stream(), 0
        self.recordings: dict[int, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}

    def learn(self, examples: Examples, weight: float, rate: float, *, is_last: bool) -> Tensor:
        self._set_rate(rate)
        self.steps, size = self.steps + 1, len(examples[0])
        if self.steps <= STEPS_BEFORE_RECORDING:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                loss = self._whole_step(_on_device(examples))
            torch.cuda.synchronize()
            return loss
        if size not in self.recordings:
            graph, inputs = torch.cuda.CUDAGraph(), _on_device(examples)
            with torch.cuda.graph(graph, stream=self.stream):
                self.recordings[size] = graph, inputs, self._whole_step(inputs)
        graph, inputs, loss = self.recordings[size]
        for recorded, new in zip(inputs, examples, strict=True):
            recorded.copy_(new, non_blocking=True)
        graph.replay()
        return loss.clone()

    def _whole_step(self, inputs: list[Tensor]) -> Tensor:
        with autocast(self.precision):
            loss: Tensor = self.model(*inputs)
        loss.backward()
        self._step()
        return loss.detach()

    def _set_rate(self, rate: float) -> None:
        self.rate.fill_(rate)


class _DeepSpeed:
    def __init__(
        self, model: nn.Module, recipe: Recipe, precision: Precision, *, stage: int
    ) -> None:
        device = current_device()
        os.environ.setdefault("DS_ACCELERATOR", device.type)
        os.environ["LOCAL_RANK"] = str(device.index or 0)
        import deepspeed  # Reads the variables above, and takes seconds to import.

        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # It would need a compiler.
        self.deepspeed, self.parameters = deepspeed, _trainable(model)
        self.accumulation = recipe.accumulation
        config = {
            # Batches are shared out by the loop; DeepSpeed only counts their parts.
            "train_micro_batch_size_per_gpu": 1,
            "gradient_accumulation_steps": recipe.accumulation,
            "gradient_clipping": recipe.max_gradient_norm or 0,
            "bf16": {"enabled": precision == "bf16"},
            "zero_allow_untested_optimizer": True,
            "zero_optimization": {
                "stage": stage,
                "stage3_param_persistence_threshold": 0,
                # The default buffer of 2 GB is far more than an adapter's gradients.
                "reduce_bucket_size": min(sum(map(Tensor.numel, self.parameters)), 500_000_000),
            },
        }
        self.engine, *_ = deepspeed.initialize(
            model=model, optimizer=_optimizer(self.parameters, recipe), config=config
        )

    def learn(self, examples: Examples, weight: float, rate: float, *, is_last: bool) -> Tensor:
        loss: Tensor = self.engine(*_on_device(examples))
        # DeepSpeed divides by the number of parts, which the weight has done already.
        self.engine.backward(weight * self.accumulation * loss)
        self.engine.optimizer.param_groups[0]["lr"] = rate
        self.engine.step()
        return loss.detach()

    def whole_weights(self) -> AbstractContextManager[None]:
        # Without this, ZeRO-3 saves empty tensors and only warns.
        gathered: AbstractContextManager[None] = self.deepspeed.zero.GatheredParameters(
            self.parameters
        )
        return gathered

    def state(self) -> object:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "last").mkdir()
            self.engine.save_checkpoint(folder, "last", exclude_frozen_parameters=True)
            return pack(Path(folder))

    def restore(self, parts: Sequence[Any]) -> bool:
        if len(parts) != place_in_group().workers:  # ZeRO's shards fit only as many workers.
            return False
        with tempfile.TemporaryDirectory() as folder:
            for files in parts:
                unpack(files, Path(folder))
            self.engine.load_checkpoint(folder, "last", load_module_strict=False)
        return True


def _leave_group() -> None:
    import deepspeed

    distributed.destroy_process_group()
    # The next training in this process would be handed the dead one.
    deepspeed.utils.groups._WORLD_GROUP = None


def _is_shared() -> bool:
    return place_in_group().workers > 1


def _running_buffers(model: nn.Module) -> list[Tensor]:
    """Return the statistics that batch normalisation gathers. Other buffers stay as they began."""
    layers = (each for each in model.modules() if getattr(each, "track_running_stats", False))
    return [buffer for layer in layers for buffer in layer.buffers()]


def _on_device(examples: Examples) -> list[Tensor]:
    return [each.to(current_device(), non_blocking=True) for each in examples]


def _trainable(model: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def _optimizer(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    match recipe.optimizer:
        case "adamw":
            return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
        case "adam":
            return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
        case "sgd":
            return torch.optim.SGD(
                parameters, rate, momentum=0.9, nesterov=True, weight_decay=decay, fused=True
            )
