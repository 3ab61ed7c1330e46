"""The device, precision and random state that models run with."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from egocast.core.settings import Precision, PrecisionSetting

DTYPES: dict[Precision, torch.dtype] = {"fp32": torch.float32, "bf16": torch.bfloat16}


def current_device() -> torch.device:
    """Return this process's GPU, or the CPU if it has none."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def resolve_precision(setting: PrecisionSetting, *, on_gpu: bool) -> Precision:
    """Turn `auto` into bf16 on a GPU or a CPU with instructions for it, and into fp32 elsewhere."""
    if setting != "auto":
        return setting
    return "bf16" if on_gpu or torch.cpu.get_capabilities().get("avx512_bf16") else "fp32"


def seed_everything(seed: int) -> None:
    """Whichever global generator a user's code draws from, it draws the same on any worker."""
    # One seed for all three would give them the same numbers.
    python_seed, numpy_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    random.seed(python_seed)
    np.random.seed(numpy_seed)
    torch.manual_seed(seed)


def autocast(precision: Precision) -> torch.autocast:
    return torch.autocast(current_device().type, torch.bfloat16, enabled=precision == "bf16")


def lowered(tensor: Tensor) -> Tensor:
    """Cast once what autocast would cast at every use."""
    device = tensor.device.type
    return (
        tensor.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else tensor
    )


@contextmanager
def quick_fp32() -> Iterator[None]:
    """Multiply fp32 matrices with oneDNN, which on AMD is twice as quick as PyTorch's usual MKL.

    Allowing bf16 is what selects it. Without AMX it makes no use of that, and is as exact.
    """
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    cpu, before = torch.cpu.get_capabilities(), matmul.fp32_precision
    if cpu.get("avx512_bf16") and not cpu.get("amx_bf16") and current_device().type == "cpu":
        matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before
