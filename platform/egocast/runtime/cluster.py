"""Starting a Ray that stays on this machine, or joining the cluster that RAY_ADDRESS names."""

import logging
import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from egocast.core.errors import EgocastError
from egocast.storage.artifacts import Store
from egocast.storage.files import cache_folder

# Ray reads these as it is imported, so this module imports it late.
EVERYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # A process whose warnings nothing here reads.
    # After this long, workers that wait for room are sized anew, since a node may have gone.
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "60",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # A worker that asked for no GPU sees none.
}
EMBEDDED = {
    "EGOCAST_EMBEDDED_RAY": "1",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this keeps the node on 127.0.0.1.
    # By default a waiting thread spins for so long that sharing its core slows it tenfold. At a
    # tenth of this it sleeps within a training step, which costs a tenth of the speed.
    "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "100000"),
    "NCCL_SOCKET_IFNAME": "lo",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
}
AWS_FILES = {"AWS_CONFIG_FILE": ".aws/config", "AWS_SHARED_CREDENTIALS_FILE": ".aws/credentials"}
OBJECT_STORE_BYTES = 512 * 2**20  # Features travel as files, so little passes through it.


def cluster_address() -> str | None:
    address = os.environ.get("RAY_ADDRESS")
    return None if address in ("", "local") else address


def is_embedded() -> bool:
    return "EGOCAST_EMBEDDED_RAY" in os.environ


def available_cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


@contextmanager
def connected(*, workers: int) -> Iterator[None]:
    """Make Ray available within the block. A Ray that the program already runs is left as it is."""
    with ExitStack() as stack:
        if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
            stack.enter_context(environment(EVERYWHERE))
            if address := cluster_address():
                _start(stack, address=address, runtime_env={"env_vars": EVERYWHERE})
            else:
                _start_embedded(stack, workers)
        yield


@contextmanager
def joined(address: str, token: str) -> Iterator[None]:
    """Connect to the embedded Ray of another process, by its `credentials`."""
    with ExitStack() as stack:
        stack.enter_context(
            environment(EVERYWHERE | EMBEDDED | {"RAY_AUTH_TOKEN": token, "RAY_AUTH_MODE": "token"})
        )
        _stay_here()
        _start(stack, address=address)
        yield


def credentials() -> tuple[str, str]:
    import ray

    return ray.get_runtime_context().gcs_address, EMBEDDED["RAY_AUTH_TOKEN"]


def _stay_here() -> None:
    """In case the program has imported Ray, or has used another, before."""
    from ray import _raylet
    from ray._private import ray_constants

    ray_constants.ENABLE_RAY_CLUSTER = False
    _raylet.AuthenticationTokenLoader.instance().reset_cache()  # type: ignore[attr-defined]


def _start_embedded(stack: ExitStack, workers: int) -> None:
    stack.enter_context(environment(EMBEDDED))
    _stay_here()
    # Ray probes the cloud providers' metadata addresses unless its home has this file.
    home = stack.enter_context(tempfile.TemporaryDirectory(prefix="egocast-"))
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    private_home = {
        "HOME": home,
        "EGOCAST_HOME": str(Store.from_environment().home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "EGOCAST_CACHE": str(cache_folder("")),
        "PYTHONUSERBASE": site.getuserbase(),
        **{key: os.environ.get(key) or str(Path.home() / own) for key, own in AWS_FILES.items()},
    }
    if "s3fs" not in sys.modules:  # Otherwise the workers may need the machine's own AWS role.
        private_home["AWS_EC2_METADATA_DISABLED"] = "true"
    with environment(private_home):
        _start(
            stack,
            address="local",
            num_cpus=max(available_cores(), workers) + 1,  # Ray Data needs a whole one to spare.
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
        )


def _start(stack: ExitStack, **options: Any) -> None:
    import ray
    from ray._private import auto_init_hook

    # A thread of Ray's that outlives the shutdown would start another Ray, with default settings.
    auto_init_hook.enable_auto_connect = False
    stack.callback(_stop, others=set(psutil.Process().children()))
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    except ConnectionError as error:
        raise EgocastError(f"Cannot reach Ray at {options['address']}: {error}") from error
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray replaces it.


def _stop(others: set[psutil.Process]) -> None:
    """Shut Ray down, and end those of its processes that outlive that."""
    import ray

    started, is_down = set[psutil.Process](), threading.Event()

    def look() -> None:
        for child in set(psutil.Process().children()) - others:
            started.update(_ray_processes(child))

    def keep_looking() -> None:
        """Ray goes on starting workers as it shuts down."""
        while not is_down.wait(0.05):
            look()

    look()
    (lookout := threading.Thread(target=keep_looking, daemon=True)).start()
    try:
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # It complains of being stopped.
        ray.shutdown()
    finally:
        is_down.set()
        lookout.join()
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started, timeout=2)


def _ray_processes(child: psutil.Process) -> list[psutil.Process]:
    """Return a child and its descendants if it runs one of Ray's own programs."""
    import ray

    with suppress(psutil.NoSuchProcess):
        if any(str(Path(ray.__file__).parent) in word for word in child.cmdline()):
            return [child, *child.children(recursive=True)]
    return []


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
