"""Which version is being served, and how the gateway asks it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

from ray import serve
from ray.exceptions import RayActorError, RayTaskError
from ray.experimental import internal_kv

from egocast.core.errors import EgocastError
from egocast.core.settings import Settings
from egocast.media.footage import Footage
from egocast.serving.settings import ServingSettings
from egocast.serving.uploads import Upload

Part = Literal["perception", "recognition", "forecasting", "streaming"]
MOST_DEATHS = 3
KEY = b"egocast-version"


class Version(Settings):
    name: str
    number: int
    apps: dict[Part, str]
    """The Serve application of each part that it has."""
    has_captioner: bool
    example: dict[str, str]
    """An action that it knows."""
    settings: ServingSettings
    token_digest: str | None
    earlier: tuple[int, ...] = ()
    """The numbers that a rollback returns to, from the end."""

    def __str__(self) -> str:
        return f"{self.name}:{self.number}"

    def remember(self) -> None:
        """The cluster keeps it, so that a gateway that restarts serves the same."""
        internal_kv._internal_kv_put(KEY, self.model_dump_json())

    @classmethod
    def recall(cls) -> "Version":
        return cls.model_validate_json(internal_kv._internal_kv_get(KEY))


class Models:
    """One version's replicas. Once it `is_retired`, they go when the last of their users does."""

    def __init__(self, version: Version) -> None:
        self.version, self.users, self.is_retired = version, 0, False
        self.handles = {part: serve.get_app_handle(app) for part, app in version.apps.items()}

    def __enter__(self) -> "Models":
        self.users += 1
        return self

    def __exit__(self, *_: object) -> None:
        self.users -= 1
        if self.is_retired and not self.users:
            for app in self.version.apps.values():
                serve.delete(app, _blocking=False)

    def require(self, part: Part) -> None:
        if part not in self.handles:
            raise EgocastError(
                f"{self.version} was trained on imported features, so it serves forecasts only."
                if "perception" not in self.handles
                else f"{self.version} cannot follow a stream: it needs captions or has no detector."
            )

    async def ask(self, part: Part, method: str, *arguments: object) -> Any:
        """If a replica dies, another is asked."""
        deaths = 0
        while True:
            try:
                return await getattr(self.handles[part], method).remote(*arguments)
            except RayTaskError as error:
                raise error.cause if isinstance(error.cause, EgocastError) else error from None
            except RayActorError:
                if (deaths := deaths + 1) > MOST_DEATHS:
                    raise

    async def predict(
        self, footage: Footage, upload: Upload, *, detect: bool
    ) -> dict[str, Sequence[object]]:
        features = await self.ask("perception", "perceive", footage, upload, detect)
        actions, past = await self.ask("recognition", "observe", footage, features, detect)
        if past and self.version.has_captioner:
            past = await self.ask("perception", "caption", footage, actions, past)
        futures = await self.ask("forecasting", "after_video", past) if past else []
        return {"actions": list(map(asdict, actions)), "futures": futures}
