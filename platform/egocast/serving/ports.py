"""Ray Serve gives each replica a port on every interface, even on a node that stays on loopback."""

import ray
from ray.serve._private import replica


def keep_ports_on_loopback() -> None:
    """Call this as a replica starts, which is before its port is opened."""
    if ray.util.get_node_ip_address() == "127.0.0.1":
        bind = vars(replica)["add_port_to_grpc_server"]
        vars(replica)["add_port_to_grpc_server"] = lambda server, _: bind(server, "127.0.0.1:0")
