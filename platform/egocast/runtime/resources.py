"""How a job's workers share the machines."""

from collections import Counter

import ray

from egocast.core.errors import EgocastError
from egocast.runtime.cluster import available_cores


def cpus_per_worker(workers: int, most_cpus: int) -> int:
    """Share the CPUs out evenly. PyTorch starts a thread for each."""
    cpus = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    shares = range(min(int(max(cpus)), most_cpus // workers), 0, -1)
    return next((share for share in shares if sum(node // share for node in cpus) >= workers), 1)


def usable_cpus() -> int:
    """Return how many CPUs the cluster has, less the one that Ray Data needs."""
    return max(1, int(ray.cluster_resources().get("CPU", 0)) - 1)


def real_cpus() -> int:
    """An embedded Ray counts more CPUs than there are."""
    is_here = ray.util.get_node_ip_address() == "127.0.0.1"
    return available_cores() if is_here else int(capacity()["CPU"])


def capacity() -> Counter[str]:
    """Return the most that the cluster can give, which is more than it has if it can grow."""
    limits = ray._private.state.state.get_max_resources_from_cluster_config() or {}
    return Counter(limits) | Counter(ray.cluster_resources())


def free_resources() -> Counter[str]:
    return capacity() - (Counter(ray.cluster_resources()) - Counter(ray.available_resources()))


def require_room(what: str, *, cpus: float, gpus: float, most: Counter[str]) -> None:
    for kind, needed in (("CPU", cpus), ("GPU", gpus)):
        if needed > most[kind] + 1e-6:
            raise EgocastError(
                f"{what} needs {needed:g} {kind}s, but the cluster can give {most[kind]:g}."
            )
