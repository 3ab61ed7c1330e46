"""Finding the file that a dataset means by a video's name."""

import os
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PurePosixPath

from egocast.core.actions import Recording
from egocast.core.errors import EgocastError, Problems, did_you_mean

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)


def video_name(text: str) -> str:
    """Return a video's name without its extension, so that both ways of writing it agree."""
    text = unicodedata.normalize("NFC", text).replace("\\", "/")
    stem, suffix = os.path.splitext(text)
    return stem if suffix.lower() in VIDEO_SUFFIXES else text


class VideoFolder:
    """The videos at any depth of a folder, each known by every ending of its path."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise EgocastError(
                f"There is no folder {folder}; put the videos there, or set dataset.videos."
            )
        self.folder = folder
        self.paths: dict[str, list[Path]] = {}
        for parent, _, files in os.walk(folder, followlinks=True):
            for path in (Path(parent, file) for file in sorted(files)):
                if path.suffix.lower() in VIDEO_SUFFIXES:
                    name = video_name(path.relative_to(folder.parent).as_posix())
                    parts = PurePosixPath(name.casefold()).parts
                    for depth in range(len(parts)):
                        self.paths.setdefault("/".join(parts[depth:]), []).append(path)

    def locate(self, recordings: Iterable[Recording], problems: Problems) -> list[Recording]:
        """Return the recordings that have exactly one file, with their paths."""
        located = []
        for recording in recordings:
            name = recording.name.casefold()
            where = f"{recording.segments[0].origin}: video is {recording.name!r}"
            match self.paths.get(name, []):
                case [path]:
                    located.append(replace(recording, path=path))
                case []:
                    hint = did_you_mean(name, self.paths) or " Add it, or remove its rows."
                    problems.add(f"{where}, but {self.folder} holds no such video.{hint}")
                case [first, second, *_]:
                    problems.add(f"{where}, which fits both {first} and {second}; rename one.")
        return located
