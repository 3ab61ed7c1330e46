"""The one replica that speaks HTTP. It outlives the versions behind it."""

import tempfile
from pathlib import Path

from fastapi import FastAPI
from ray import serve

from egocast.core.locations import Location
from egocast.serving.ports import keep_ports_on_loopback
from egocast.serving.routes import build_app
from egocast.serving.service import Service
from egocast.serving.versions import Version
from egocast.storage.files import cache_folder, remove


@serve.ingress()
class Gateway:
    def __init__(self, uploads: Location) -> None:
        keep_ports_on_loopback()
        # A form's files wait here while they arrive.
        arriving = (
            uploads if isinstance(uploads, Path) else cache_folder("uploads") / uploads.parent.name
        )
        for folder in (uploads, arriving):  # A gateway that was killed may have left some.
            remove(folder)
        arriving.mkdir(parents=True)
        tempfile.tempdir = str(arriving)
        self.service = Service(Version.recall(), uploads)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_app(self.service)

    async def switch(self, version: Version) -> list[str]:
        """Return the applications that are still in use."""
        self.service.switch(version)
        version.remember()
        in_use = (self.service.models, *self.service.retiring)
        return [app for models in in_use for app in models.version.apps.values()]
