"""Finding the file that a dataset means by a video's name."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from egocast.core.errors import EgocastError, did_you_mean
from egocast.core.locations import Location

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".mxf", ".ogv", ".ts", ".webm", ".wmv"}
)
NUMBERED_FRAME = re.compile(r"(?:frame|img|image)?_?(\d+)\.(?:jpe?g|png)", re.I)
# A folder of frames is known by its first files, so that millions need not be listed.
FRAMES_TO_RECOGNISE = 1000


def video_name(text: str) -> str:
    """Return a video's name without its extension, so that both ways of writing it agree."""
    text = (
        " ".join(unicodedata.normalize("NFC", text).split()).replace("\\", "/").removeprefix("./")
    )
    stem, suffix = os.path.splitext(text)
    return stem if suffix.lower() in VIDEO_SUFFIXES else text


class VideoFolder:
    """The videos and folders of frames at any depth, each known by every ending of its path."""

    def __init__(self, folder: Location, *, has_frames: bool = False) -> None:
        if not folder.is_dir():
            raise EgocastError(
                f"There is no folder {folder}; put the videos there, or set dataset.videos or "
                "features.path. A forecast job with past=labels needs neither."
            )
        self.folder, self.files = folder, sorted(_walk(folder, has_frames, seen=set()), key=str)
        self.paths: dict[str, list[Location]] = {}
        for path in self.files:
            parts = video_name(f"{folder.name}/{self.name_of(path)}").casefold().split("/")
            for depth in range(len(parts)):
                self.paths.setdefault("/".join(parts[depth:]), []).append(path)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self.paths

    def name_of(self, path: Location) -> str:
        """Return a file's path within the folder."""
        return "/".join(path.parts[len(self.folder.parts) :])

    def find(self, name: str, origin: str) -> Location:
        """Return the one video of this name. A video beats frames, and RGB frames beat others."""
        found = self.paths.get(name.casefold(), [])
        videos = [path for path in found if path.suffix.lower() in VIDEO_SUFFIXES]
        rgb = [path for path in found if "rgb" in self.name_of(path)]
        match videos or rgb or found:
            case [path]:
                return path
            case [first, second, *_]:
                raise EgocastError(
                    f"{origin}: video is {name!r}, "
                    f"which fits both {first} and {second}; rename one."
                )
            case _:
                hint = did_you_mean(name.casefold(), self.paths)
                raise EgocastError(
                    f"{origin}: video is {name!r}, but {self.folder} holds no such video; "
                    f"add it, or remove its rows.{hint}"
                )


def _walk(folder: Location, has_frames: bool, seen: set[Location]) -> Iterator[Location]:
    if isinstance(folder, Path):
        if folder.resolve() in seen or not os.access(folder, os.R_OK):
            return
        seen.add(folder.resolve())
    frames = 0
    for name, is_folder in _entries(folder):
        if name.startswith("."):
            continue
        if has_frames and NUMBERED_FRAME.fullmatch(name):
            frames += 1
            if frames == FRAMES_TO_RECOGNISE:
                break
        elif is_folder:
            yield from _walk(folder / name, has_frames, seen)
        elif os.path.splitext(name)[1].lower() in VIDEO_SUFFIXES:
            yield folder / name
    if frames:
        yield folder


def _entries(folder: Location) -> Iterator[tuple[str, bool]]:
    """Yield each name, and whether it is a folder's, without a request for each."""
    if isinstance(folder, Path):
        with os.scandir(folder) as entries:
            yield from ((entry.name, entry.is_dir()) for entry in entries)
        return
    for entry in folder.fs.ls(folder.path, detail=True):
        if entry["name"].rstrip("/") != folder.path.rstrip("/"):  # A console's mark of the folder.
            yield entry["name"].rstrip("/").rpartition("/")[2], entry["type"] == "directory"
