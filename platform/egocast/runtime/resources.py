"""How a job's workers share the machines."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import ray

from egocast.core.errors import EgocastError, LimitError
from egocast.runtime.cluster import available_cores, is_embedded

Machine = Mapping[str, float]
"""Its CPUs and GPUs."""


def machines() -> list[Machine]:
    """Return the nodes that the cluster has, and those that it is said to grow to."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    return with_growth(alive, "" if is_embedded() else os.environ.get("EGOCAST_GROWS_TO", ""))


def with_growth(alive: Sequence[Machine], limit: str) -> list[Machine]:
    if not limit:
        return list(alive)
    if not re.fullmatch(r"\d{1,4},\d+,\d+", limit):
        raise EgocastError(f"EGOCAST_GROWS_TO is {limit!r}; write NODES,CPUS,GPUS, as in 4,32,8.")
    count, cpus, gpus = map(int, limit.split(","))
    present = sum((node.get("CPU", 0), node.get("GPU", 0)) == (cpus, gpus) for node in alive)
    return [*alive, *[{"CPU": cpus, "GPU": gpus}] * (count - present)]


def room(nodes: Sequence[Machine], *, cpus: int, gpus: float) -> int:
    """Return how many workers of this size fit. None can straddle two nodes, or two GPUs."""
    return sum(
        int(
            min(
                node.get("CPU", 0) // cpus, node.get("GPU", 0) * per_gpu(gpus) if gpus else math.inf
            )
        )
        for node in nodes
    )


def per_gpu(share: float) -> int:
    return int(1 / share + 1e-6)


def cpus_per_worker(nodes: Sequence[Machine], workers: int, gpus: float, most_cpus: int) -> int:
    """Share the CPUs out evenly. PyTorch starts a thread for each, and so does a decoder."""
    largest = int(max(node.get("CPU", 0) for node in nodes))
    shares = range(min(largest, most_cpus // workers), 0, -1)
    return next((each for each in shares if room(nodes, cpus=each, gpus=gpus) >= workers), 1)


def usable_cpus(gpus: float) -> int:
    """Return how many CPUs a job may take, less the one that Ray Data needs.

    A cluster grows for the GPUs that a job asks for, but not for CPUs that it could merely use.
    """
    return max(1, int((capacity() if gpus else ray.cluster_resources()).get("CPU", 0)) - 1)


def real_cpus() -> int:
    """An embedded Ray counts more CPUs than there are."""
    return available_cores() if is_embedded() else int(capacity()["CPU"])


def capacity() -> Counter[str]:
    return sum(map(Counter, machines()), Counter())


def free_resources() -> Counter[str]:
    return capacity() - (Counter(ray.cluster_resources()) - Counter(ray.available_resources()))


def require_room(what: str, *, cpus: float, gpus: float, most: Counter[str]) -> None:
    for kind, needed in (("GPU", gpus), ("CPU", cpus)):
        if needed > most[kind] + 1e-6:
            raise LimitError(
                f"{what} needs {needed:g} {kind}s, but the cluster can give {most[kind]:g}."
            )


def require_workers(workers: int, gpus: float) -> None:
    what = f"With workers={workers} and gpus_per_worker={gpus:g}, the job"
    whole_gpus = math.ceil(workers / per_gpu(gpus)) if gpus else 0
    require_room(what, cpus=workers + 1, gpus=whole_gpus, most=capacity())
    if (fit := room(machines(), cpus=1, gpus=gpus)) < workers:
        raise LimitError(f"{what} needs a CPU beside each worker's GPU, which only {fit} can have.")
