"""What each process of a submitted job does first, on whichever node it runs."""

import json
import os
import sys

SUBMITTER = "EGOCAST_SUBMITTER"
"""Holds the store and tracking server of whoever submitted the job."""


def prepare() -> None:
    # The job's command must find the Python that Ray runs on, activated or not.
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    if not os.environ.get("EGOCAST_HOME"):
        for name, value in json.loads(os.environ.get(SUBMITTER, "{}")).items():
            os.environ.setdefault(name, value)
