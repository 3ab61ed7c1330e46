"""Identities: equal for things that give the same result, different otherwise."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python
from upath import UPath


def identify(*parts: object) -> str:
    """Hash settings, dataclasses and plain values by content, and the rest by its `identity`."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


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


def _plain(part: Any) -> Any:
    """A plain dataclass may hold every label of a dataset, which `json` walks far sooner."""
    if is_dataclass(part) and not hasattr(part, "__pydantic_serializer__"):
        return {field.name: getattr(part, field.name) for field in fields(part)}
    return to_jsonable_python(part, fallback=_identity)


def _identity(part: Any) -> str:
    return str(part) if isinstance(part, UPath) else str(part.identity)
