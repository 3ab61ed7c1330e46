"""How other commands find a deployment that runs in the foreground, on an embedded Ray."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from egocast.core.locations import Location
from egocast.core.settings import Settings
from egocast.runtime.cluster import cluster_address
from egocast.storage.artifacts import Store
from egocast.storage.identity import identify


class Record(Settings):
    ray_address: str
    ray_token: str
    pid: int
    started: float

    @classmethod
    def find(cls, folder: Path) -> "Record | None":
        """A killed process's record is passed over, and so is any if RAY_ADDRESS is set."""
        if cluster_address():
            return None
        try:
            record = cls.model_validate_json((folder / "ray.json").read_bytes())
            return record if psutil.Process(record.pid).create_time() == record.started else None
        except (FileNotFoundError, psutil.NoSuchProcess):
            return None


def deployment_folder(store: Store, name: str) -> Path:
    folder = store.local / "deployments" / identify(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def uploads_folder(store: Store, name: str) -> Location:
    return store.home / "deployments" / identify(name) / "uploads"


@contextmanager
def recorded(folder: Path, ray_address: str, ray_token: str) -> Iterator[None]:
    started = psutil.Process().create_time()
    record = Record(ray_address=ray_address, ray_token=ray_token, pid=os.getpid(), started=started)
    (folder / "ray.draft").write_text(record.model_dump_json())
    (folder / "ray.draft").replace(folder / "ray.json")
    try:
        yield
    finally:
        (folder / "ray.json").unlink(missing_ok=True)
