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
from egocast.training.recipe import Recipe, Strategy


class Engine(Protocol):
    def learn(
        self, examples: Sequence[Any], weight: float, rate: float, *, is_last: bool
    ) -> Tensor:
        """Add the gradients of one part of a batch, step after the last, and return its loss."""
        ...

    def whole_weights(self) -> AbstractContextManager[None]:
        """Every worker must enter this. Within it, the trained weights can be saved."""
        ...


@contextmanager
def start_engine(
    model: nn.Module, recipe: Recipe, strategy: Strategy, precision: Precision
) -> Iterator[Engine]:
    if strategy == "ddp":
        yield _PyTorch(model, recipe, precision)
        return
    with ExitStack() as stack:
        if not distributed.is_initialized():  # DeepSpeed needs a group, if only of one.
            backend = "nccl" if current_device().type == "cuda" else "gloo"
            rendezvous = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rendezvous")
            distributed.init_process_group(backend, f"file://{rendezvous}", rank=0, world_size=1)
            stack.callback(distributed.destroy_process_group)
        yield _DeepSpeed(model, recipe, precision, stage=2 if strategy == "zero2" else 3)


class _PyTorch:
    def __init__(self, model: nn.Module, recipe: Recipe, precision: Precision) -> None:
        self.recipe, self.precision, self.parameters = recipe, precision, _trainable(model)
        is_shared = distributed.is_initialized() and distributed.get_world_size() > 1
        self.model = (
            nn.parallel.DistributedDataParallel(model, init_sync=False, broadcast_buffers=False)
            if is_shared
            else model
        )
        self.no_exchange = getattr(self.model, "no_sync", nullcontext)
        self.optimizer = _optimizer(self.parameters, recipe)

    def learn(
        self, examples: Sequence[Any], weight: float, rate: float, *, is_last: bool
    ) -> Tensor:
        with nullcontext() if is_last else self.no_exchange():
            with autocast(self.precision):
                loss: Tensor = self.model(examples)
            (weight * loss).backward()
        if is_last:
            if self.recipe.max_gradient_norm:
                nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_gradient_norm)
            self.optimizer.param_groups[0]["lr"] = rate
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss.detach()

    def whole_weights(self) -> AbstractContextManager[None]:
        return nullcontext()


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
        self.deepspeed, self.parameters, self.accumulation = (
            deepspeed,
            _trainable(model),
            recipe.accumulation,
        )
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

    def learn(
        self, examples: Sequence[Any], weight: float, rate: float, *, is_last: bool
    ) -> Tensor:
        loss: Tensor = self.engine(examples)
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
