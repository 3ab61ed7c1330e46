"""The store: each artifact is written once and found again by its identity."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from egocast.core.errors import EgocastError
from egocast.storage.identity import file_digest, identify

MANIFEST_FORMAT = 1


class Artifact:
    """A folder of files that may not have been made yet."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.identity = root.name

    @property
    def exists(self) -> bool:
        return self._manifest.exists()

    @property
    def folder(self) -> Path:
        """Where the published files are."""
        manifest = json.loads(self._manifest.read_text())
        require_format(manifest["format"], MANIFEST_FORMAT, self.root)
        return self.root / str(manifest["folder"])

    @contextmanager
    def write(self) -> Iterator[Path]:
        """Yield a private folder, and publish it when the block ends without an error.

        Of two writers the first to finish wins, and the other's files are dropped.
        """
        draft = self.root / uuid4().hex
        draft.mkdir(parents=True)
        manifest = draft.with_suffix(".json")
        try:
            yield draft
            manifest.write_text(json.dumps({"format": MANIFEST_FORMAT, "folder": draft.name}))
            # Unlike a rename, a link never replaces what is there.
            try:
                os.link(manifest, self._manifest)
            except FileExistsError:
                pass
            except OSError as error:
                raise EgocastError(
                    f"Cannot publish {self.root} ({error.strerror}); "
                    "set EGOCAST_HOME to a file system with room and with hard links."
                ) from error
        finally:
            manifest.unlink(missing_ok=True)
            if not self.exists or self.folder != draft:
                shutil.rmtree(draft, ignore_errors=True)

    @property
    def _manifest(self) -> Path:
        return self.root / "manifest.json"


@dataclass(frozen=True)
class Store:
    home: Path

    @classmethod
    def from_environment(cls) -> "Store":
        home = os.environ.get("EGOCAST_HOME") or "~/.egocast"
        if "://" in home:
            raise EgocastError(f"EGOCAST_HOME is {home}; use a folder.")
        store = cls(Path(home).expanduser().absolute())
        try:
            store.home.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise EgocastError(
                f"Cannot use {store.home} to keep results ({error.strerror}); "
                "set EGOCAST_HOME to a folder that you can write."
            ) from error
        return store

    def artifact(self, kind: str, *identity: object) -> Artifact:
        return Artifact(self.home / "artifacts" / kind / identify(*identity))

    def digest(self, path: Path) -> str:
        """Hash a file's content, reading it only if it has been touched since the last time."""
        if path.is_dir():  # Frames, too many to read: their sizes and times stand for them.
            with os.scandir(path) as entries:
                files = [
                    (file.name, file.stat().st_size, file.stat().st_ctime_ns) for file in entries
                ]
            return identify(sorted(files))
        stat = path.stat()
        # A program can put the modification time back, but not the change time.
        touched = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        memo = self.artifact("digests", path.resolve(), touched)
        if not memo.exists:
            with memo.write() as folder:
                (folder / "sha256").write_text(file_digest(path))
        return (memo.folder / "sha256").read_text()


def require_format(found: int, supported: int, source: Path) -> None:
    if found > supported:
        raise EgocastError(
            f"{source} has format {found}, but this egocast reads up to {supported}; upgrade it."
        )
