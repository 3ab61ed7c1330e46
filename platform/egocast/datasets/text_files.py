"""Reading a user's file whole, within a limit on its size."""

import logging
from collections.abc import Iterator

from bs4.dammit import UnicodeDammit

from egocast.core.errors import EgocastError, LimitError
from egocast.core.locations import Location

MOST_BYTES = 256 * 2**20


def read_bytes(path: Location, most_bytes: int = MOST_BYTES) -> bytes:
    try:
        require_size(path, path.stat().st_size, most_bytes)
        with path.open("rb") as file:
            content: bytes = file.read(most_bytes + 1)  # A pipe states no size.
    except OSError as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise EgocastError(f"Cannot read {path}: {cause or error}.") from error
    require_size(path, len(content), most_bytes)
    return content


def require_size(path: Location, size: int, most_bytes: int = MOST_BYTES) -> None:
    if size > most_bytes:
        raise LimitError(f"{path} holds more than the limit of {most_bytes / 2**20:g} MiB.")


def decode(content: bytes, path: Location) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    if text.unicode_markup is None:
        raise EgocastError(f"{path} is not a text file; save it in UTF-8.")
    if not (text.original_encoding or "utf").startswith("utf"):
        logging.getLogger("egocast").warning(
            f"{path} is read as {text.original_encoding}; "
            "if its text comes out wrong, save it as UTF-8."
        )
    return text.unicode_markup


def read_text(path: Location, most_bytes: int = MOST_BYTES) -> str:
    return decode(read_bytes(path, most_bytes), path)


def read_lines(path: Location) -> Iterator[tuple[str, str]]:
    """Yield the origin and text of each line that is not blank."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip():
            yield f"{path}, row {number}", line.strip()
