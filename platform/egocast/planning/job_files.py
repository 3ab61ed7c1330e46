"""Reading a job from YAML and key=value overrides."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from egocast.core.errors import EgocastError, Problems, did_you_mean
from egocast.datasets.text_files import read_text
from egocast.planning.job import Job, flatten
from egocast.planning.yaml_loader import TextLoader

Overrides = Mapping[str, object] | Sequence[str]
Shipped = Literal["jobs", "tune_spaces"]

PACKAGE = Path(__file__).parent.parent
NULLS = ("null", "Null", "NULL", "~", "")
NAMES_A_PATH = re.compile(r"\.(path|videos|classes|checkpoint)$")
MOST_BYTES = 2**18


def load_job(job: str | Path, overrides: Sequence[Overrides], problems: Problems) -> Job:
    """Return the job. A wrong setting is added to `problems` and left at its default."""
    path = find_file(job, "jobs")
    given = {}
    for key, value in flatten(read_yaml(path)):
        if key in given:
            problems.add(f"{path.name}: {key} is given twice; keep one.")
        given[key] = (_beside(path, value) if NAMES_A_PATH.search(key) else value, f"{path.name}: ")
    given |= {
        key: (value, "") for each in overrides for key, value in parse_overrides(each, problems)
    }
    known = Job().flat()
    groups = {key.partition(".")[0] for key in known if "." in key}
    values, phrases = {}, {}
    for key, (value, source) in given.items():
        phrases[key] = f"{source}{key} is {value!r}"
        if key in known:
            values[key] = None if value in NULLS else value
        elif key in groups and value not in NULLS:
            example = next(name for name in known if name.startswith(f"{key}."))
            problems.add(f"{phrases[key]}, but it is a group; set one key, such as {example}.")
        elif key not in groups:
            problems.add(f"{source}{key} is not a setting (given {value!r}).{_suggest(key, known)}")
    loaded = _validate(values, phrases, problems)
    problems.messages += loaded.conflicts()
    return loaded


def _beside(job_file: Path, value: object) -> object:
    """A relative path means what lies beside the file, so that its job runs from any folder."""
    if not isinstance(value, str) or value in NULLS:
        return value
    beside = job_file.parent / value
    return str(beside) if os.path.exists(beside) else value


def _validate(values: Mapping[str, object], phrases: Mapping[str, str], problems: Problems) -> Job:
    """Drop the values that are refused and try again, so that the data can still be checked."""
    try:
        return Job.model_validate(_nest(values))
    except ValidationError as failure:
        errors = failure.errors()
    wrong = set()
    for error in errors:
        key = ".".join(part for part in error["loc"][:2] if isinstance(part, str))
        advice = advice_of(error)
        if key in values:
            problems.add(f"{phrases[key]}; {advice}.")
            wrong.add(key)
        else:  # Settings of one group that are wrong together, which the advice names.
            problems.add(f"{key}: {advice}.")
            wrong |= {f"{key}.{word}" for word in re.findall(r"\w+", advice)} & values.keys()
    if not wrong or "dataset.kind" in wrong:  # Reading the files as another kind would mislead.
        problems.raise_if_any()
    return _validate({key: values[key] for key in values.keys() - wrong}, phrases, problems)


def advice_of(error: ErrorDetails) -> str:
    """Return pydantic's message as a clause that can follow a setting's name."""
    return error["msg"].removeprefix("Value error, ").replace("Input should", "it should")


def shipped(kind: Shipped) -> dict[str, Path]:
    """A wheel carries these inside the package, and a checkout has them at its root."""
    folder = PACKAGE / kind if (PACKAGE / kind).is_dir() else PACKAGE.parent.parent / kind
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_file(name: str | Path, kind: Shipped) -> Path:
    files = shipped(kind)
    if str(name) not in files and not os.path.isfile(name):
        within = [str(each) for each in Path(name).glob("*.yaml")] if os.path.isdir(name) else []
        if within:
            raise EgocastError(f"{name} is a folder; name a file, such as {min(within)}.")
        raise EgocastError(
            f"{str(name)!r} is neither a file nor a shipped {'job' if kind == 'jobs' else 'sweep'} "
            f"({', '.join(files)}).{did_you_mean(str(name), files)}"
        )
    return files.get(str(name), Path(name))


def read_yaml(path: Path) -> Mapping[str, object]:
    text = read_text(path, MOST_BYTES)
    try:
        tree, *others = [each for each in yaml.load_all(text, TextLoader) if each] or [{}]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = " Put plain spaces for its tabs and no-break spaces." * bool({*"\t\xa0"} & {*text})
        raise EgocastError(f"Cannot read {path}{line}: {cause}.{hint}") from error
    except yaml.YAMLError as error:
        raise EgocastError(f"{path} is not a text file; save it in UTF-8.") from error
    if others:
        raise EgocastError(f"{path} holds several documents; remove the --- between them.")
    if not isinstance(tree, dict):
        raise EgocastError(f"{path} holds no settings; write lines such as `name: kitchen`.")
    return tree


def parse_overrides(overrides: Overrides, problems: Problems) -> Iterable[tuple[str, object]]:
    if isinstance(overrides, Mapping):
        yield from flatten(overrides)
        return
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, value = override.partition("=")
        if not equals:
            problems.add(f"{override!r} is not key=value; write it like mtcn.window=5.")
        elif value.startswith("[") and value.endswith("]"):
            yield key, [item.strip() for item in value[1:-1].split(",") if item.strip()]
        else:
            yield key, value


def _suggest(key: str, known: Iterable[str]) -> str:
    if in_groups := [name for name in known if name.endswith(f".{key}")]:
        return f" Did you mean {' or '.join(map(repr, in_groups))}?"
    return did_you_mean(key, known) or " docs/settings.md lists them all."


def _nest(values: Mapping[str, object]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in values.items():
        group, _, leaf = key.rpartition(".")
        (tree.setdefault(group, {}) if group else tree)[leaf] = value
    return tree
