"""Runs one Ray node until it is killed. `ray start` refuses a second node on loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

number, port = map(int, sys.argv[1:])
role = (
    {"gcs_server_port": port, "include_dashboard": True}
    if number == 1
    else {"gcs_address": f"127.0.0.1:{port}"}
)
settings = RayParams(
    node_ip_address=f"127.0.0.{number}",
    num_cpus=2,
    object_store_memory=200_000_000,
    dashboard_agent_listen_port=52360 + number,
    min_worker_port=10_000 * number + 1000,
    max_worker_port=10_000 * number + 1999,
    no_monitor=True,
    **role,
)
node = Node(settings, head=number == 1)
print("The node has started.", flush=True)
signal.pause()
