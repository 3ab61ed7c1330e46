"""The one replica that speaks HTTP. It outlives the versions behind it."""

import shutil
import tempfile
from pathlib import Path

from fastapi import FastAPI
from ray import serve

from egocast.serving.ports import keep_ports_on_loopback
from egocast.serving.routes import build_app
from egocast.serving.service import Service
from egocast.serving.versions import Version


@serve.ingress()
class Gateway:
    def __init__(self, uploads: Path) -> None:
        keep_ports_on_loopback()
        shutil.rmtree(uploads, ignore_errors=True)  # A gateway that was killed may have left some.
        uploads.mkdir(parents=True)
        tempfile.tempdir = str(uploads)  # Where a form's files wait while they arrive.
        self.service = Service(Version.recall(), uploads)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_app(self.service)

    async def switch(self, version: Version) -> list[str]:
        """Return the applications that are still in use."""
        self.service.switch(version)
        version.remember()
        in_use = (self.service.models, *self.service.retiring)
        return [app for models in in_use for app in models.version.apps.values()]
