"""The files that a user's module needs, found by reading it and without running it."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath

from egocast.core.errors import EgocastError

DATA_FILES = "EGOCAST_FILES"
NEVER_OWN = sys.stdlib_module_names | {"egocast"}


def source_files(module: str, folders: Sequence[Path]) -> dict[str, Path]:
    """Return the module, the user's own that it imports, and their data, by their import paths.

    The `folders` are searched before the environment.
    """
    importlib.invalidate_caches()
    search = _Search(module, folders)
    files: dict[str, Path] = {}
    waiting, seen = [module], {""}
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        spec, package = search.find(name), name.rpartition(".")[0]
        waiting.append(package)
        if spec is None or spec.origin is None:
            continue
        path, package = Path(spec.origin), name if spec.submodule_search_locations else package
        needed = [path]
        if path.suffix == ".py":
            tree = _parse(path)
            waiting += _imports(tree, package)
            needed += _data_files(tree, path)
        folder = PurePosixPath(*package.split("."))
        files |= {str(folder / each.relative_to(path.parent)): each for each in needed}
    return dict(sorted(files.items()))


class _Search:
    """Finds the user's own modules: the named package's, and those that nothing installed."""

    def __init__(self, module: str, folders: Sequence[Path]) -> None:
        self.top = module.partition(".")[0]
        if self.top in NEVER_OWN:
            raise EgocastError(f"{self.top} is part of Python or egocast; rename your module.")
        self.path = [*map(str, folders), *sys.path]
        self.named = PathFinder.find_spec(self.top, self.path) or _editable(self.top)
        if self.named is None or self.find(module) is None:
            places = " or ".join(dict.fromkeys(map(str, folders)))
            hint = " Leave out the .py." if module.endswith(".py") else ""
            raise EgocastError(f"There is no module {module} in {places}, nor installed.{hint}")
        given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        roots = {each.resolve() for each in (*folders, *map(Path, given), _root(self.named))}
        self.roots = {root for root in roots if not any(root.glob("*.dist-info"))}

    def find(self, name: str) -> ModuleSpec | None:
        package, _, leaf = name.rpartition(".")
        if package:
            parent = self.find(package)
            places = list(parent.submodule_search_locations or ()) if parent else []
            return PathFinder.find_spec(leaf, places)
        if name == self.top:
            return self.named
        spec = None if name in NEVER_OWN else PathFinder.find_spec(name, self.path)
        return spec if spec and _root(spec).resolve() in self.roots else None


def _editable(top: str) -> ModuleSpec | None:
    """An editable install may have a finder of its own, and no place on the path."""
    return None if top == "__main__" else importlib.util.find_spec(top)


def _root(spec: ModuleSpec) -> Path:
    """Return the folder in which a top-level module or package lies."""
    return Path(next(iter(spec.submodule_search_locations or ()), str(spec.origin))).parent


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise EgocastError(f"{path}, line {error.lineno}: {error.msg}.") from error
    except OSError as error:
        raise EgocastError(f"Cannot read {path}: {error.strerror}.") from error


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Yield every name that may be a module, within functions too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            for alias in node.names:
                yield ".".join(filter(None, (above, node.module, alias.name)))


def _data_files(tree: ast.Module, module: Path) -> Iterator[Path]:
    for pattern in _patterns(tree, module):
        parts = Path(pattern).parts
        is_within = parts and ".." not in parts and not Path(pattern).is_absolute()
        found = module.parent.glob(pattern) if is_within else ()
        files = [file for each in found for file in (each, *each.rglob("*")) if file.is_file()]
        if not files:
            raise EgocastError(
                f"{module}: {DATA_FILES} has {pattern!r}, which is no file within {module.parent}."
            )
        yield from (file for file in files if "__pycache__" not in file.parts)


def _patterns(tree: ast.Module, module: Path) -> list[str]:
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if name != DATA_FILES:
                    continue
                items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
                patterns = [each.value for each in items if isinstance(each, ast.Constant)]
                if len(patterns) < len(items):
                    raise EgocastError(f"{module}: write {DATA_FILES} as a list of plain texts.")
                return list(map(str, patterns))
    return []
