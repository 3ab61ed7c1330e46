"""egocast learns from first-person video what the wearer did, and what they will do next."""

import importlib
from typing import TYPE_CHECKING

from egocast.core.errors import EgocastError as EgocastError

if TYPE_CHECKING:
    from egocast.api.browsing import ui as ui
    from egocast.api.checking import check as check
    from egocast.api.cleaning import store as store
    from egocast.api.comparing import runs as runs
    from egocast.api.demonstration import demo as demo
    from egocast.api.deploying import deploy as deploy
    from egocast.api.deploying import rollback as rollback
    from egocast.api.deploying import status as status
    from egocast.api.deploying import stop as stop
    from egocast.api.diagnosis import doctor as doctor
    from egocast.api.exporting import export as export
    from egocast.api.fetching import fetch as fetch
    from egocast.api.predicting import predict as predict
    from egocast.api.predicting import predict_folder as predict_folder
    from egocast.api.predicting import stream as stream
    from egocast.api.running import run as run
    from egocast.api.scoring import evaluate as evaluate
    from egocast.api.scoring import score as score
    from egocast.api.starting import init as init
    from egocast.api.submitting import job_logs as job_logs
    from egocast.api.submitting import jobs as jobs
    from egocast.api.submitting import stop_job as stop_job
    from egocast.api.submitting import submit as submit
    from egocast.api.sweeping import sweep as sweep

# Each function is imported when it is first used, which keeps `egocast --help` and workers quick.
_MODULES = {
    "check": "checking",
    "demo": "demonstration",
    **dict.fromkeys(["deploy", "rollback", "status", "stop"], "deploying"),
    "export": "exporting",
    **dict.fromkeys(["predict", "predict_folder", "stream"], "predicting"),
    "doctor": "diagnosis",
    "store": "cleaning",
    **dict.fromkeys(["submit", "jobs", "job_logs", "stop_job"], "submitting"),
    "fetch": "fetching",
    "init": "starting",
    "runs": "comparing",
    **dict.fromkeys(["evaluate", "score"], "scoring"),
    "run": "running",
    "sweep": "sweeping",
    "ui": "browsing",
}

if not TYPE_CHECKING:
    __all__ = ["EgocastError", *_MODULES]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'egocast' has no attribute {name!r}")
        return getattr(importlib.import_module(f"egocast.api.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
