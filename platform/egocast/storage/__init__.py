"""Artifacts and their identities."""

import os

# The Hub's client reads this as it is imported. Without it, even a cached model makes a request.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
