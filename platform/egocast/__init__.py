"""egocast learns from first-person video what the wearer did, and what they will do next."""

import importlib
from typing import TYPE_CHECKING

from egocast.core.errors import EgocastError

if TYPE_CHECKING:
    from egocast.api.browsing import ui
    from egocast.api.checking import check
    from egocast.api.demonstration import demo
    from egocast.api.exporting import export
    from egocast.api.predicting import predict, predict_folder, stream
    from egocast.api.running import run
    from egocast.api.sweeping import sweep

__all__ = [
    "EgocastError",
    "check",
    "demo",
    "export",
    "predict",
    "predict_folder",
    "run",
    "stream",
    "sweep",
    "ui",
]

# Each function is imported when it is first used, which keeps `egocast --help` and workers quick.
_MODULES = {
    "check": "checking",
    "demo": "demonstration",
    "export": "exporting",
    "predict": "predicting",
    "predict_folder": "predicting",
    "stream": "predicting",
    "run": "running",
    "sweep": "sweeping",
    "ui": "browsing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'egocast' has no attribute {name!r}")
        return getattr(importlib.import_module(f"egocast.api.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
