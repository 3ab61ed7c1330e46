"""Identities: equal for things that give the same result, different otherwise."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def identify(*parts: object) -> str:
    """Hash settings, dataclasses and plain values by content, and the rest by its `identity`."""
    plain = to_jsonable_python(parts, fallback=lambda part: part.identity)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
