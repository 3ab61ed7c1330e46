"""Identities: equal for things that give the same result, different otherwise."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from upath import UPath


def identify(*parts: object) -> str:
    """Hash settings, dataclasses and plain values by content, and the rest by its `identity`."""
    plain = to_jsonable_python(parts, fallback=_identity)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def object_digest(path: UPath) -> str:
    """Stand for an object on S3, or a folder of them, by the checksums that the store keeps."""
    found = path.fs.info(path.path)
    is_file = found["type"] == "file"
    objects = [found] if is_file else path.fs.ls(path.path, detail=True)
    return identify(
        sorted(
            (
                "" if is_file else each["name"].rpartition("/")[2],
                each["size"],
                each.get("ETag") or str((each["name"], each.get("LastModified"))),
            )
            for each in objects
        )
    )


def _identity(part: Any) -> str:
    return str(part) if isinstance(part, UPath) else str(part.identity)
