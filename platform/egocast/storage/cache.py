"""Copies of files on S3, which each node downloads once."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from upath import UPath

from egocast.core.locations import Location
from egocast.storage.files import cache_folder, in_threads, remove
from egocast.storage.identity import identify, object_digest


def local_file(path: Location) -> Path:
    """Return a file itself, or this node's copy of it as it is now."""
    if isinstance(path, Path):
        return path
    return local_folder(path.parent, [path.name], version=object_digest(path)) / path.name


@contextmanager
def borrowed(path: Location) -> Iterator[Path]:
    """Like `local_file`, for one that is read only once."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory(dir=cache_folder("drafts")) as folder:
        _download(path, Path(folder, path.name))
        yield Path(folder, path.name)


def local_folder(folder: UPath, names: Sequence[str], version: str = "") -> Path:
    """Return this node's copy of files that never change within a version."""
    copy = cache_folder("copies") / identify(str(folder), names, version)
    if copy.exists():
        return copy
    with FileLock(copy.with_suffix(".lock")):
        if not copy.exists():
            draft = copy.with_suffix(".draft")
            try:
                draft.mkdir(exist_ok=True)
                in_threads(lambda name: _download(folder / name, draft / name), names)
                draft.rename(copy)
            finally:
                remove(draft)
    return copy


def _download(source: UPath, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    source.fs.get_file(source.path, str(copy))
