"""A part of an artifact, which a stage can take as it would a whole one."""

from pathlib import Path

from egocast.storage.artifacts import Artifact


class Subfolder(Artifact):
    def __init__(self, whole: Artifact, name: str) -> None:
        super().__init__(whole.root)
        self.name, self.identity = name, f"{whole.identity}/{name}"

    @property
    def folder(self) -> Path:
        return super().folder / self.name
