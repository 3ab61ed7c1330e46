"""What a machine has and lacks."""

import importlib.metadata
import platform
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

import psutil
from pydantic import TypeAdapter

from egocast.core.errors import EgocastError, Problems
from egocast.planning.job import Job
from egocast.runtime.cluster import available_cores, cluster_address, connected
from egocast.storage.artifacts import Store
from egocast.storage.failures import explaining_failures, require_reachable
from egocast.storage.files import cache_folder, remove, write_whole

LIBRARIES = ("egocast", "torch", "ray", "transformers", "mlflow", "av")
FEWEST_FREE_BYTES = 10**8


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    is_fault: bool = False
    """Whether it would stop a job. Having no GPU, or no model yet, does not."""


@dataclass(frozen=True)
class Diagnosis:
    machines: dict[str, list[Finding]]

    def raise_faults(self) -> None:
        problems = Problems()
        for machine, findings in self.machines.items():
            problems.messages += (f"{machine}: {each.text}" for each in findings if each.is_fault)
        problems.raise_if_any()


def doctor(*, address: str | None = None) -> Diagnosis:
    """Examine this machine, or each node of the cluster at `address` or RAY_ADDRESS."""
    if address:
        from egocast.api.submitting import send, upload_folder

        with upload_folder() as folder:
            sent = send(folder, "doctor", "doctor", address, follow=True, quiet=True)
        return TypeAdapter(Diagnosis).validate_python(sent.result)
    if not cluster_address():
        return Diagnosis({"this machine": _examine()})
    with connected(workers=1):
        from egocast.runtime.nodes import on_each_node

        machines = {f"node {node}": found for node, found in on_each_node(_examine).items()}
    if len({found[0].text for found in machines.values()}) > 1:
        machines["cluster"] = [Finding("versions", "The nodes' versions differ.", is_fault=True)]
    return Diagnosis(machines)


def _examine() -> list[Finding]:
    tests: dict[str, Callable[[], str]] = {
        "versions": _versions,
        "CPU": _processor,
        "GPUs": _gpus,
        "storage": _storage,
        "disk": _disk,
        "tracking": _tracking,
        "models": _models,
    }
    findings = []
    for topic, test in tests.items():
        try:
            with explaining_failures():
                findings.append(Finding(topic, test()))
        except (EgocastError, ImportError, OSError) as error:
            findings.append(Finding(topic, str(error), is_fault=True))
    return findings


def _versions() -> str:
    installed = (f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *installed])


def _processor() -> str:
    from egocast.core.compute import resolve_precision

    memory, precision = psutil.virtual_memory().total, resolve_precision("auto", on_gpu=False)
    return f"{available_cores()} cores, {memory / 1e9:.0f} GB, {precision}"


def _gpus() -> str:
    import torch

    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    if found := ", ".join(f"{card.name} ({card.total_memory / 1e9:.0f} GB)" for card in cards):
        return found
    return "none" + ", and this PyTorch was built without CUDA" * (not torch.version.cuda)


def _storage() -> str:
    home = Store.from_environment().home
    require_reachable("EGOCAST_HOME", home, may_be_empty=True)
    trial = home / f".doctor-{uuid4().hex}"
    try:
        for _ in range(2):
            write_whole(trial / "file", b"written", replace=False)
    except FileExistsError:
        return f"{home} can be written"
    finally:
        remove(trial)
    return f"{home} can be written, but ignores If-None-Match, so of two writers the last wins"


def _disk() -> str:
    folder = Store.from_environment().local
    free = min(shutil.disk_usage(each).free for each in (folder, cache_folder("")))
    if free < FEWEST_FREE_BYTES:
        raise EgocastError(f"Only {free / 1e6:.0f} MB are free for {folder} or EGOCAST_CACHE.")
    return f"{free / 1e9:.0f} GB free"


def _tracking() -> str:
    from egocast.runtime.tracking import Tracker

    return f"{Tracker.open(Store.from_environment()).address} answers"


def _models() -> str:
    from huggingface_hub import try_to_load_from_cache

    usual = [str(name) for key, name in Job().flat().items() if key.endswith("model") and name]
    lacking = [
        name
        for name in dict.fromkeys(usual)
        if not isinstance(try_to_load_from_cache(name, "config.json"), str)
    ]
    if not lacking:
        return "the default models are here"
    return f"not here yet: {', '.join(lacking)}; `egocast fetch JOB` gets those of a job"
