"""A request's files on disk. No name that a client gave is part of a path."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update


@dataclass
class Upload:
    folder: Path
    names: dict[Path, str] = field(default_factory=dict)
    """What the client calls each file."""

    @classmethod
    def within(cls, parent: Path) -> "Upload":
        upload = cls(parent / uuid4().hex)
        upload.folder.mkdir(parents=True)
        return upload

    def path(self, role: str, name: str | None) -> Path:
        path = self.folder / f"uploaded-{role}"
        self.names[path] = (name or f"the {role}")[:200]
        return path

    def save(self, role: str, name: str | None, source: BinaryIO) -> Path:
        with self.path(role, name).open("wb") as file:
            shutil.copyfileobj(source, file)
        return Path(file.name)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Make errors name the client's files, not ours."""
        try:
            yield
        except EgocastError as error:
            message = str(error)
            for path, name in self.names.items():
                message = message.replace(str(path), path.name).replace(path.name, name)
            raise type(error)(message) from None

    @property
    def progress(self) -> float:
        with suppress(OSError, ValueError):
            return float((self.folder / "progress").read_text())
        return 0

    def reporter(self) -> Report:
        """Return a Report for another process. It stops that work once the upload is removed."""
        done, total = 0.0, 1.0

        def report(update: Update) -> None:
            nonlocal done, total
            done, total = done + update.advance, update.total or total
            try:
                (self.folder / "draft").write_text(f"{min(1, done / total):.3f}")
                (self.folder / "draft").replace(self.folder / "progress")
            except FileNotFoundError:
                raise EgocastError("The request was withdrawn.") from None

        return report
