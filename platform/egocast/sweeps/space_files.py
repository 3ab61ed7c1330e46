"""Reading a sweep from YAML and key=value overrides."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from egocast.core.errors import EgocastError, Problems, did_you_mean
from egocast.planning.job_files import (
    NULLS,
    Overrides,
    advice_of,
    find_file,
    parse_overrides,
    read_yaml,
    shipped,
)
from egocast.sweeps.space import Range, Space


def load_space(source: str | Path, overrides: Overrides, problems: Problems) -> Space:
    """`sweep.KEY` overrides the sweep, `vary.KEY` and `rungs.KEY` its values, the rest the job."""
    path = find_file(source, "tune_spaces")
    tree: dict[str, Any] = dict(read_yaml(path))
    if (beside := path.parent / str(tree.get("job"))).is_file():
        tree["job"] = str(beside)
    for group in ("vary", "rungs"):
        if isinstance(tree.get(group), Mapping):
            tree[group] = dict(_by_setting(tree[group]))

    settings = {}
    for key, value in parse_overrides(overrides, problems):
        group, _, setting = key.removeprefix("sweep.").partition(".")
        if group in ("vary", "rungs") and setting:
            values = value.split(",") if isinstance(value, str) and value not in NULLS else value
            if isinstance(known := tree.get(group) or {}, Mapping):
                tree[group] = {
                    key: own for key, own in {**known, setting: values}.items() if own not in NULLS
                }
        elif key.startswith("sweep."):
            tree[key.removeprefix("sweep.")] = value
        else:
            settings[key] = value
    space = _validate({key: value for key, value in tree.items() if value not in NULLS}, path)

    for key in settings.keys() & space.varied:
        group = "rungs" if key in space.rungs else "vary"
        problems.add(f"{key} is set, but {path.stem} varies it; write {group}.{key}=A,B instead.")
    return space.model_copy(update={"settings": space.settings | settings})


def is_space(source: str | Path) -> bool:
    """Tell a sweep from a job, which has no key `job`."""
    if str(source) in shipped("jobs"):
        return False
    return str(source) in shipped("tune_spaces") or "job" in read_yaml(find_file(source, "jobs"))


def _by_setting(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten groups of settings, but not ranges."""
    for key, value in tree.items():
        if isinstance(value, Mapping) and not value.keys() & Range.model_fields:
            yield from _by_setting(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _validate(tree: Mapping[str, Any], path: Path) -> Space:
    try:
        return Space.model_validate(tree)
    except ValidationError as failure:
        messages: dict[str, str] = {}
        for error in failure.errors():
            key = ".".join(map(str, error["loc"][:2]))
            advice = advice_of(error)
            if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
                advice = f"a sweep has no such key.{did_you_mean(key, Space.model_fields)}"
            elif error["loc"][:1] == ("vary",) and error["type"] != "value_error":
                advice = "give a list of values, or low and high"
            messages[key] = f"{path.name}: {key + ': ' if key else ''}{advice.rstrip('.')}."
        raise EgocastError("\n".join(messages.values()).replace("?.", "?")) from None
