"""What the store holds, and removing what nothing uses."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from upath import UPath

from egocast.runtime.registry import registered_uses
from egocast.runtime.tracking import Tracker
from egocast.storage.artifacts import MANIFEST, Artifact, Store
from egocast.storage.failures import explaining_failures, require_reachable
from egocast.storage.files import in_threads, remove
from egocast.storage.uses import Uses

# An artifact or a run's results, then the part of it that a file belongs to.
ENTRY = re.compile(r"((?:artifacts/[^/]+|runs)/[0-9a-f]{32})/([^/]+)")
# Users' own code is small, and stages read it without making it.
KEPT_WHOLE = "artifacts/source/"


@dataclass
class Holding:
    count: int = 0
    bytes: int = 0
    unused_bytes: int = 0


@dataclass(frozen=True)
class Holdings:
    home: str
    kinds: dict[str, Holding]
    """Each stage's artifacts, the results of `runs`, and `other` files such as MLflow's."""
    is_cleaned: bool


@explaining_failures()
def store(*, clean: bool = False) -> Holdings:
    """Measure EGOCAST_HOME. With `clean`, remove what no run or registered pipeline uses.

    A run uses its stages' artifacts and checkpoints until it is deleted in MLflow.
    """
    own = Store.from_environment()
    require_reachable("EGOCAST_HOME", own.home, may_be_empty=True)
    # Files are listed first, since a run says what it uses before it writes any.
    entries, other = _list(own)
    used, busy = _in_use(own, Tracker.open(own))

    def unused_parts(entry: str) -> list[str]:
        parts = entries[entry].keys()
        if entry.startswith(KEPT_WHOLE):
            return []
        if entry not in used:
            return list(parts)
        if entry in busy or entry.startswith(("runs/", "artifacts/registered/")):
            return []
        artifact = Artifact(own.home / entry)  # It may have been published since it was listed.
        whole = {MANIFEST, artifact.manifest.folder} if artifact.exists else {"checkpoints"}
        return list(parts - whole)

    kinds: dict[str, Holding] = defaultdict(Holding)
    unused = dict(zip(entries, in_threads(unused_parts, entries), strict=True))
    for entry, sizes in sorted(entries.items()):
        holding = kinds[entry.split("/")[-2]]
        holding.count += 1
        holding.bytes += sizes.total()
        holding.unused_bytes += sum(sizes[part] for part in unused[entry])

    def discard(entry: str) -> None:
        if entry not in used and unused[entry]:
            (own.home / entry / MANIFEST).unlink(missing_ok=True)  # First, so no job finds a half.
            remove(own.home / entry)
            return
        for part in unused[entry]:
            remove(own.home / entry / part)

    if clean:
        in_threads(discard, entries)
    return Holdings(str(own.home), {**kinds, "other": other}, clean)


def _list(own: Store) -> tuple[dict[str, Counter[str]], Holding]:
    """Return the bytes of each part of each entry, and what lies outside them all."""
    home, other = UPath(own.home), Holding()
    entries: dict[str, Counter[str]] = defaultdict(Counter)
    for path, found in home.fs.find(home.path, detail=True).items():
        if match := ENTRY.match(path.removeprefix(home.path).lstrip("/")):
            entries[match[1]][match[2]] += found["size"]
        else:
            other.count, other.bytes = other.count + 1, other.bytes + found["size"]
    return entries, other


def _in_use(own: Store, tracker: Tracker) -> tuple[set[str], set[str]]:
    """Return the entries that are used, and those of them that may be being written."""
    registering, pipelines = registered_uses(tracker, own)
    used, busy = set(pipelines), set[str]()
    for file in (own.home / "uses").glob("*.json"):
        uses, status = Uses.read(file), tracker.status(file.stem)
        # Another MLflow may keep its runs' artifacts in this home too.
        is_foreign = status is None and uses.tracker != tracker.identity
        if is_foreign or file.stem in registering or status not in (None, "DELETED"):
            used |= {f"runs/{file.stem}", *uses.artifacts}
            busy |= set(uses.artifacts if is_foreign or status == "RUNNING" else ())
    return used, busy
