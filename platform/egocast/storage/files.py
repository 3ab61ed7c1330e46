"""Writing and removing files, the same on a disk and on S3."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

from upath import UPath

from egocast.core.locations import Location

Item = TypeVar("Item")
Result = TypeVar("Result")

REQUESTS_AT_ONCE = 8


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map work that mostly waits for storage."""
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def file_names(folder: Path) -> list[str]:
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


def pack(folder: Path) -> dict[str, bytes]:
    """Return a folder's files, to be sent to another node."""
    return {name: (folder / name).read_bytes() for name in file_names(folder)}


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_whole(path: Location, content: bytes, *, replace: bool = True) -> None:
    """No reader sees a part of the file. Unless it may `replace` one, raise FileExistsError."""
    if not isinstance(path, Path):
        _put(path, content, "overwrite" if replace else "create")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_bytes(content)
        _flush(draft)
        (os.replace if replace else os.link)(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def filling(folder: Location) -> Iterator[Path]:
    """Yield a folder on this machine, whose files are safely in `folder` after the block."""
    if isinstance(folder, Path):
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
        for name in file_names(folder):
            _flush(folder / name)
        return
    with tempfile.TemporaryDirectory(dir=cache_folder("drafts")) as draft:
        yield Path(draft)
        in_threads(
            lambda name: folder.fs.put_file(str(Path(draft, name)), (folder / name).path),
            file_names(Path(draft)),
        )


def remove(folder: Location) -> None:
    """Remove a folder, if it is there."""
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)
        return
    with suppress(FileNotFoundError):
        if files := folder.fs.find(folder.path):
            folder.fs.rm(files)


def cache_folder(name: str) -> Path:
    """Return a folder on this node's own disk, for what can be had again."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "egocast")
    folder = Path(os.environ.get("EGOCAST_CACHE") or usual, name).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _put(path: UPath, content: bytes, mode: str) -> None:
    try:
        path.fs.pipe_file(path.path, content, mode=mode)
    except OSError as error:  # s3fs knows a refusal only in Amazon's own wording.
        match getattr(error.__cause__, "response", {}).get("Error", {}).get("Code"):
            case "PreconditionFailed":
                raise FileExistsError(str(path)) from None
            case "ConditionalRequestConflict":  # Another write of it is under way.
                _put(path, content, mode)
            case _:
                raise


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
