"""How a job's workers share the machines."""

import ray


def cpus_per_worker(workers: int) -> int:
    """Share the CPUs out evenly, keeping one for Ray Data. PyTorch starts a thread for each."""
    cpus = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    shares = range(int(max(cpus)), 0, -1)
    return next(
        (
            share
            for share in shares
            if sum(node // share for node in cpus) >= workers and share * workers < sum(cpus)
        ),
        1,
    )


def usable_cpus() -> int:
    """Return how many CPUs are free, less the one that Ray Data needs."""
    return max(1, int(ray.available_resources().get("CPU", 0)) - 1)
