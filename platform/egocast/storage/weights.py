"""Saving a network as its description in JSON and its weights in safetensors."""

from pathlib import Path
from typing import TypeVar

import torch
from pydantic import BaseModel, TypeAdapter
from safetensors.torch import load_file, save_file
from torch import nn

from egocast.core.compute import current_device

Spec = TypeVar("Spec", bound=BaseModel)
Network = TypeVar("Network", bound=nn.Module)


def save_network(network: nn.Module, spec: BaseModel, folder: Path) -> None:
    (folder / "spec.json").write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    save_file(network.state_dict(), folder / "weights.safetensors")


def load_spec(kind: TypeAdapter[Spec], folder: Path) -> Spec:
    return kind.validate_json((folder / "spec.json").read_bytes())


def load_weights(network: Network, folder: Path, device: torch.device | None = None) -> Network:
    """Return the network with its saved weights, ready for inference."""
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return network.to(device or current_device()).eval()
