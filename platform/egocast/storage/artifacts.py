"""The store: each artifact is written once and found again by its identity."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from egocast.core.errors import EgocastError
from egocast.core.locations import Location, locate
from egocast.storage.cache import local_folder
from egocast.storage.files import cache_folder, file_names, filling, in_threads, remove, write_whole
from egocast.storage.identity import file_digest, identify, object_digest

MANIFEST, MANIFEST_FORMAT = "manifest.json", 1


class Manifest(BaseModel):
    format: int = MANIFEST_FORMAT
    folder: str = ""
    files: list[str] = []


class Artifact:
    """A folder of files that may not have been made yet."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.identity = root.name
        self._known: Manifest | None = None

    @property
    def key(self) -> str:
        """Its path within the store's home."""
        return "/".join(self.root.parts[-3:])

    @property
    def exists(self) -> bool:
        try:
            return bool(self.manifest)
        except FileNotFoundError:
            return False

    @property
    def manifest(self) -> Manifest:
        """It never changes, so S3 is asked for it once."""
        if self._known is None or isinstance(self.root, Path):
            if not (text := (self.root / MANIFEST).read_bytes()):
                raise FileNotFoundError(f"{self.root / MANIFEST} is empty.")
            found = Manifest.model_validate_json(text)
            require_format(found.format, MANIFEST_FORMAT, self.root)
            self._known = found
        return self._known

    @property
    def location(self) -> Location:
        """Where the published files are."""
        return self.root / self.manifest.folder

    @property
    def folder(self) -> Path:
        """The published files on this node, which means nothing to another."""
        place = self.location
        return place if isinstance(place, Path) else local_folder(place, self.manifest.files)

    @contextmanager
    def write(self) -> Iterator[Path]:
        """Yield a private folder, and publish it when the block ends without an error.

        Of two writers the first to finish wins, and the other's files are dropped.
        """
        draft = self.root / uuid4().hex
        try:
            with filling(draft) as folder:
                yield folder
                manifest = Manifest(folder=draft.name, files=file_names(folder))
        except BaseException:
            if isinstance(draft, Path):  # S3 may be what failed; `egocast store` finds those.
                remove(draft)
            raise
        publish = partial(write_whole, self.root / MANIFEST, manifest.model_dump_json().encode())
        try:
            publish(replace=False)
        except FileExistsError:
            if not self.exists:  # SeaweedFS keeps an empty object for a write that was cut off.
                publish(replace=True)
        except OSError as error:
            if not isinstance(draft, Path):
                raise
            remove(draft)
            raise EgocastError(
                f"Cannot publish {self.root} ({error.strerror}); "
                "set EGOCAST_HOME to a file system with room and with hard links."
            ) from error
        if self.manifest.folder != draft.name:
            remove(draft)


@dataclass(frozen=True)
class Store:
    home: Location
    _digests: dict[Location, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_environment(cls) -> "Store":
        try:
            store = cls(locate(os.environ.get("EGOCAST_HOME") or "~/.egocast"))
            store.local.mkdir(parents=True, exist_ok=True)
        except ValueError as error:
            raise EgocastError(f"EGOCAST_HOME cannot be used: {error}.") from None
        except OSError as error:
            raise EgocastError(
                f"Cannot use {error.filename} to keep results ({error.strerror}); "
                "set EGOCAST_HOME, or for S3 EGOCAST_CACHE, to a folder that you can write."
            ) from error
        return store

    @property
    def local(self) -> Path:
        """A folder for locks and whatever else concerns this machine alone."""
        home = self.home
        return home if isinstance(home, Path) else cache_folder("homes") / identify(str(home))

    def artifact(self, kind: str, *identity: object) -> Artifact:
        return Artifact(self.home / "artifacts" / kind / identify(*identity))

    def digest(self, path: Location) -> str:
        """Hash a file's content, reading it only if it has been touched since the last time."""
        if not isinstance(path, Path):
            if path not in self._digests:
                self._digests[path] = object_digest(path)
            return self._digests[path]
        if path.is_dir():  # Frames, too many to read: their sizes and times stand for them.
            with os.scandir(path) as entries:
                files = [
                    (file.name, file.stat().st_size, file.stat().st_ctime_ns) for file in entries
                ]
            return identify(sorted(files))
        stat = path.stat()
        # A program can put the modification time back, but not the change time.
        touched = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        memo = self.local / "digests" / identify(path.resolve(), touched)
        if not memo.exists():
            write_whole(memo, file_digest(path).encode())
        return memo.read_text()


def missing(artifacts: Sequence[Artifact]) -> list[Artifact]:
    """Return those that have not been made. S3 is asked for several at once."""
    is_remote = len(artifacts) > 1 and not isinstance(artifacts[0].root, Path)
    found = (in_threads if is_remote else map)(attrgetter("exists"), artifacts)
    return [each for each, exists in zip(artifacts, found, strict=True) if not exists]


def require_format(found: int, supported: int, source: Location) -> None:
    if found > supported:
        raise EgocastError(
            f"{source} has format {found}, but this egocast reads up to {supported}; upgrade it."
        )
