"""A user's own class, pinned to its source and kept with it."""

import json
import shutil
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.dataclasses import dataclass

from egocast.core.class_names import ClassName
from egocast.core.errors import EgocastError, did_you_mean
from egocast.storage.artifacts import Artifact, Store
from egocast.storage.files import unpack
from egocast.storage.identity import identify
from egocast.storage.importing import PREFIX, import_from, mounted_folder
from egocast.storage.pretrained import Pretrained
from egocast.storage.sources import source_files


@dataclass(frozen=True, config=ConfigDict(arbitrary_types_allowed=True))
class Extension(Pretrained):
    """Its name is `module:Class`, and its revision a digest of that and of its files."""

    files: Artifact | Path = Field(exclude=True, kw_only=True)

    @classmethod
    def pin(cls, name: str, folders: Sequence[Path], store: Store) -> "Extension":
        """Copy the source into the store, where every node can read it and no edit reaches it."""
        files = source_files(ClassName.parse(name).module, folders)
        kept = store.artifact("source", {key: store.digest(path) for key, path in files.items()})
        if not kept.exists:
            with kept.write() as folder:
                unpack({key: path.read_bytes() for key, path in files.items()}, folder)
        return cls(name, identify(name, kept), files=kept)

    def save(self, folder: Path) -> None:
        shutil.copytree(self.fetch(), folder / "source")
        description = {"name": self.name, "revision": self.revision}
        (folder / "extension.json").write_text(json.dumps(description, indent=2))

    @staticmethod
    def is_saved_in(folder: Path) -> bool:
        return (folder / "extension.json").is_file()

    @classmethod
    def saved_in(cls, folder: Path) -> "Extension":
        return cls(**json.loads((folder / "extension.json").read_bytes()), files=folder / "source")

    def fetch(self) -> Path:
        return self.files if isinstance(self.files, Path) else self.files.folder

    def definition(self, *methods: str) -> type:
        """Return the class, if it has these methods."""
        module, attribute, _ = ClassName.parse(self.name)
        folder = self.fetch()
        with self.running("as it was imported"):
            names = vars(import_from(folder, self.revision, module))
        if not isinstance(found := names.get(attribute), type):
            classes = [name for name, value in names.items() if isinstance(value, type)]
            raise self.fault(f"is not a class of {module}.{did_you_mean(attribute, classes)}")
        # Every class can be called, so only what it and its bases define counts.
        defined = {name for base in found.__mro__ for name in vars(base)}
        if lacking := [name for name in methods if name not in defined]:
            raise self.fault(f"has no method {' or '.join(lacking)}; see docs/extending.md.")
        return found

    def create(self, *arguments: object) -> Any:
        """Return an instance, made from these arguments and the options in its name."""
        definition = self.definition()
        with self.running("in __init__"):
            return definition(*arguments, **ClassName.parse(self.name).options)

    @contextmanager
    def running(self, when: str) -> Iterator[None]:
        """Whatever the user's code raises is theirs to fix, so it is told with its own line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            folder = mounted_folder(self.revision)
            places = [
                f" ({Path(frame.filename).relative_to(folder)}, line {frame.lineno})"
                for frame in traceback.extract_tb(error.__traceback__)
                if Path(frame.filename).is_relative_to(folder)
            ]
            cause = traceback.format_exception_only(error)[-1].strip()
            cause = cause.replace(f"{PREFIX}{self.revision}.", "")
            raise self.fault(f"failed {when}{''.join(places[-1:])}: {cause}") from error

    def fault(self, complaint: str) -> EgocastError:
        return EgocastError(f"{self.name} {complaint}")
