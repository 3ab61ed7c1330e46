"""Asking each node of a cluster the same question."""

from collections.abc import Callable
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from egocast.stages.executor import Result


def on_each_node(question: Callable[[], Result]) -> dict[str, Result]:
    """Return each node's answer by its address. One that has just died gives none."""
    sees_gpus = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}
    task = ray.remote(num_cpus=0, runtime_env=sees_gpus, max_retries=0, max_calls=1)(
        lambda: question()
    )
    asked = [
        (node["NodeManagerAddress"], task.options(**on_node(node["NodeID"])).remote())
        for node in ray.nodes()
        if node["Alive"]
    ]
    answers: dict[str, Result] = {}
    for address, answer in asked:
        try:
            answers[f"{address} ({len(answers)})" if address in answers else address] = ray.get(
                answer
            )
        except ray.exceptions.RayError as error:
            if isinstance(error, ray.exceptions.RayTaskError):
                raise
    return answers


def on_node(node_id: str | None = None) -> dict[str, Any]:
    """Return the options that keep a task or an actor on a node: unless named, this one."""
    node_id = node_id or ray.get_runtime_context().get_node_id()
    return {"scheduling_strategy": NodeAffinitySchedulingStrategy(node_id, soft=False)}
