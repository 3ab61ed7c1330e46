"""Scoring predictions made elsewhere, and registered pipelines."""

from pathlib import Path

from egocast.api.results import RunResult
from egocast.api.running import run
from egocast.core.errors import Problems
from egocast.planning.job_files import Overrides, parse_overrides
from egocast.storage.failures import reach


def score(
    file: str | Path,
    overrides: Overrides = (),
    *,
    job: str | Path | None = None,
    quiet: bool = False,
) -> RunResult:
    """Score a table of recognitions or JSON Lines of forecasts, as a run scores its own.

    The dataset and the protocol come from `overrides`, and from a `job` if one is given.
    """
    given, path = _settings(overrides), reach(file)
    from egocast.evaluation.inputs import goal_of

    goal = given.get("goal") or goal_of(path)
    own = {"goal": goal, "name": "score", "score": path, "init_from": None, "evaluate": None}
    own |= {"mtcn.checkpoint": None, "action_lm.checkpoint": None}
    return run(job or "pipeline", own | given, inline=True, quiet=quiet)


def evaluate(
    name: str, overrides: Overrides = (), *, inline: bool = False, quiet: bool = False
) -> RunResult:
    """Score a registered pipeline on the dataset that `overrides` name, or else on its own."""
    return run("pipeline", _settings(overrides) | {"evaluate": name}, inline=inline, quiet=quiet)


def _settings(overrides: Overrides) -> dict[str, object]:
    problems = Problems()
    settings = dict(parse_overrides(overrides, problems))
    problems.raise_if_any()
    return settings
