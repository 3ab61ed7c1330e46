"""Which artifacts each run uses, so that the others can be removed."""

from collections.abc import Iterable

from pydantic import BaseModel

from egocast.core.locations import Location
from egocast.storage.artifacts import Artifact, Store, require_format
from egocast.storage.files import write_whole

USES_FORMAT = 1


class Uses(BaseModel):
    format: int = USES_FORMAT
    tracker: str
    """The identity of the MLflow that knows the run."""
    artifacts: list[str]

    @classmethod
    def read(cls, file: Location) -> "Uses":
        uses = cls.model_validate_json(file.read_bytes())
        require_format(uses.format, USES_FORMAT, file)
        return uses


def record_uses(store: Store, tracker: str, run_id: str, artifacts: Iterable[Artifact]) -> None:
    """Call this before the run makes or reads any of them."""
    uses = Uses(tracker=tracker, artifacts=sorted({each.key for each in artifacts}))
    write_whole(store.home / "uses" / f"{run_id}.json", uses.model_dump_json().encode())
