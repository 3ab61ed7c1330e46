"""Importing a folder of modules as a package of its own, so that two versions never mix."""

import builtins
import importlib
import sys
import threading
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any

PREFIX = "egocast_own_"

_mounting = threading.Lock()


def import_from(folder: Path, revision: str, module: str) -> ModuleType:
    """Import a module whose own imports look in the folder before the environment.

    Folders of one revision hold the same files, so the first serves for as long as it is there.
    """
    package = PREFIX + revision
    with _mounting:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        if package not in sys.modules or not mounted_folder(revision).is_dir():
            for name in [name for name in list(sys.modules) if name.startswith(package)]:
                del sys.modules[name]
            spec = ModuleSpec(package, None)
            spec.submodule_search_locations = [str(folder)]
            sys.modules[package] = module_from_spec(spec)
    return importlib.import_module(f"{package}.{module}")


def mounted_folder(revision: str) -> Path:
    return Path(sys.modules[PREFIX + revision].__path__[0])


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        package = sys.modules[self.name.partition(".")[0]]
        folder = Path(package.__path__[0])
        files = (*folder.rglob("*.py"), *folder.rglob("*.so"))
        own = {file.relative_to(folder).parts[0].partition(".")[0] for file in files}
        redirected = partial(_import, package.__name__, own)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": redirected}
        super().exec_module(module)

    def set_data(self, *_: Any, **__: Any) -> None:
        """An artifact never changes, so no bytecode is written into it."""


def _import(
    package: str,
    own: set[str],
    name: str,
    globals: Any = None,
    locals: Any = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    top = name.partition(".")[0]
    if level or top not in own:
        return __import__(name, globals, locals, fromlist, level)
    module = __import__(f"{package}.{name}", fromlist=fromlist)
    return module if fromlist else sys.modules[f"{package}.{top}"]
