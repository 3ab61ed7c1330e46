"""A request's files, where every replica can read them. No client's name is part of a path."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from uuid import uuid4

from egocast.core.errors import EgocastError
from egocast.core.locations import Location
from egocast.core.progress import Report, Update
from egocast.storage.files import remove, write_whole

SECONDS_BETWEEN_REPORTS = 0.25


@dataclass
class Upload:
    folder: Location
    names: dict[Location, str] = field(default_factory=dict)
    """What the client calls each file."""

    @classmethod
    def within(cls, parent: Location) -> "Upload":
        upload = cls(parent / uuid4().hex)
        if isinstance(upload.folder, Path):
            upload.folder.mkdir(parents=True)
        return upload

    def save(self, role: str, name: str | None, source: IO[bytes]) -> Location:
        path = self.folder / f"uploaded-{role}"
        self.names[path] = (name or f"the {role}")[:200]
        with path.open("wb") as file:
            shutil.copyfileobj(source, file)
        return path

    def remove(self) -> None:
        remove(self.folder)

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
        done, total, reported = 0.0, 1.0, 0.0

        def report(update: Update) -> None:
            nonlocal done, total, reported
            done, total = done + update.advance, update.total or total
            if time.monotonic() - reported < SECONDS_BETWEEN_REPORTS:
                return
            reported = time.monotonic()
            try:
                next(iter(self.names)).stat()
                write_whole(self.folder / "progress", b"%.3f" % min(1, done / total))
            except FileNotFoundError:
                raise EgocastError("The request was withdrawn.") from None

        return report
