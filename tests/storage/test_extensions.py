"""Finding, pinning and importing a user's own modules."""

import pickle
import shutil
import sys

import pytest

from egocast.core.errors import EgocastError
from egocast.storage.extensions import Extension
from egocast.storage.sources import source_files

LAB = {
    "model.py": (
        "import json, numpy\nimport lab.nets.deep\nfrom lab import sizes\n"
        "class Model:\n"
        "    def __init__(self, scale=1): self.scale = scale\n"
        "    def answer(self):\n"
        "        from late import weight\n"
        "        return self.scale * (lab.nets.deep.depth + sizes.width + weight)\n"
    ),
    "lab/__init__.py": "",
    "lab/sizes.py": "width = 10",
    "lab/nets/deep.py": "from ..sizes import width\nfrom . import layer\ndepth = layer.count",
    "lab/nets/layer.py": "count = 1",
    "lab/unused.py": "",
    "late.py": (
        "from pathlib import Path\nEGOCAST_FILES = ['weights']\n"
        "weight = int((Path(__file__).parent / 'weights' / 'w.txt').read_text())"
    ),
    "weights/w.txt": "100",
    "numpy/notes.txt": "A folder without __init__.py does not hide an installed package.",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_class_takes_along_what_it_imports_and_nothing_else(tmp_path):
    files = source_files("model", [write(tmp_path, LAB)])
    assert files == {
        name: tmp_path / name for name in LAB.keys() - {"lab/unused.py", "numpy/notes.txt"}
    }


def test_an_installed_package_takes_along_no_other(tmp_path, monkeypatch):
    installed = {"kit/__init__.py": "import kit.parts, other", "kit/parts.py": "", "other.py": ""}
    monkeypatch.syspath_prepend(write(tmp_path, installed | {"kit-1.dist-info/METADATA": ""}))
    assert list(source_files("kit", [])) == ["kit/__init__.py", "kit/parts.py"]


def test_two_versions_do_not_mix_and_need_no_original(tmp_path, store):
    def pin(name="model:Model", **changes):
        return Extension.pin(name, [write(tmp_path / "lab", changes.get("files", {}))], store)

    first = pin(files=LAB)
    assert pin(files={"lab/unused.py": "1"}).revision == first.revision
    wider = pin(files={"lab/sizes.py": "width = 20"})
    heavier = pin(files={"weights/w.txt": "200"})
    doubled = pin("model:Model(scale=2)")
    shutil.rmtree(tmp_path / "lab")
    versions = pickle.loads(pickle.dumps([first, wider, heavier, doubled]))
    models = [each.create() for each in versions]
    assert [each.answer() for each in models] == [111, 121, 221, 442]
    assert len({each.revision for each in versions}) == 4
    assert not {"model", "lab", "late"} & sys.modules.keys()
    assert not list(first.fetch().rglob("*.pyc"))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("nowhere:A", "", "There is no module nowhere in"),
        ("own.py:A", "", r"Leave out the \.py"),
        ("random:A", "", "part of Python or egocast"),
        ("own:Modle", "class Model: ...", "is not a class of own. Did you mean 'Model'"),
        ("own:A", "\nclass A(", r"own\.py, line 2: '\(' was never closed"),
        ("own:A", "\nimport not_there", r"\(own\.py, line 2\).*No module named 'not_there'"),
        ("own:A", "raise SystemExit(3)", "failed as it was imported"),
        ("own:A(size=3)", "class A: ...", "failed in __init__: TypeError"),
        ("own:A", "EGOCAST_FILES = ['../own.py']", "which is no file within"),
        ("own:A", "EGOCAST_FILES = list('ab')", "list of plain texts"),
    ],
)
def test_a_mistake_is_named(tmp_path, store, name, source, message):
    with pytest.raises(EgocastError, match=message):
        Extension.pin(name, [write(tmp_path, {"own.py": source})], store).create()
