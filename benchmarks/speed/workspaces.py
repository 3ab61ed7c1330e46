"""Datasets of two sizes for the commands, each with a name for the pipeline that it trains."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tests.api.conftest import QUICK
from tests.makers import write_dataset, write_epic100


@dataclass(frozen=True)
class Workspace:
    folder: Path
    scale: int

    @classmethod
    def write(cls, parent, scale):
        """Three videos of 8 s with an action a second, and 30 segments in EPIC's format, scaled."""
        own = cls(parent / f"times{scale}", scale)
        write_dataset(own.folder, length=8 * scale)
        write_epic100(own.folder / "epic", length=5 * scale)
        for copy in range(scale):
            shutil.copytree(own.folder / "videos", own.folder / f"unlabelled/{copy}")
        return own

    @property
    def name(self):
        return self.folder.name

    @property
    def video(self):
        return self.folder / "videos" / "v2.mp4"

    @property
    def settings(self):
        return QUICK | {"name": self.name, "dataset.path": self.folder}

    @property
    def epic_settings(self):
        steps = {
            key: QUICK[key] for key in ("mtcn.window", "mtcn.max_steps", "action_lm.max_steps")
        }
        epic = self.folder / "epic"
        return steps | {
            "dataset.kind": "epic100",
            "dataset.path": epic,
            "features.path": epic / "features",
        }


def workspaces(bench):
    return [Workspace.write(bench.folder, scale) for scale in (1, 10)]
