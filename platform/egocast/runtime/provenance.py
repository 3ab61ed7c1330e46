"""Which code ran."""

import importlib.metadata
import shutil
import subprocess
from pathlib import Path

from egocast.storage.identity import file_digest, identify

PACKAGE = Path(__file__).parent.parent


def code_tags() -> dict[str, str]:
    """Return the version, a digest of the source as it is now, and a checkout's commit."""
    tags = {
        "egocast.version": importlib.metadata.version("egocast"),
        "egocast.source": identify([file_digest(path) for path in sorted(PACKAGE.rglob("*.py"))]),
    }
    if (PACKAGE.parent.parent / ".git").exists() and shutil.which("git"):
        head = subprocess.run(
            ["git", "rev-parse", "HEAD"], cwd=PACKAGE, capture_output=True, text=True, check=False
        )
        if head.returncode == 0:
            tags["mlflow.source.git.commit"] = head.stdout.strip()
    return tags
