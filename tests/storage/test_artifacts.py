import json
import os

import pytest

from egocast.core.errors import EgocastError
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin


@pytest.fixture
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("home"))


def test_an_interrupted_writer_leaves_nothing(store):
    artifact = store.artifact("kind", 1)

    def interrupted():
        with artifact.write() as folder:
            (folder / "half").write_text("written")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not artifact.exists
    assert list(artifact.root.iterdir()) == []


def test_of_two_writers_the_first_to_finish_wins_whole(store):
    artifact = store.artifact("kind", 1)
    with artifact.write() as slow:
        (slow / "slow").touch()
        with artifact.write() as quick:
            (quick / "quick").touch()
    assert [path.name for path in artifact.folder.iterdir()] == ["quick"]


def test_an_empty_manifest_publishes_nothing_and_blocks_nobody(store):
    artifact = store.artifact("kind", 1)
    artifact.root.mkdir(parents=True)
    (artifact.root / "manifest.json").touch()
    assert not artifact.exists
    with artifact.write() as folder:
        (folder / "whole").touch()
    assert (artifact.folder / "whole").exists()


def test_a_disk_without_hard_links_is_named(store, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    artifact = store.artifact("kind", 1)
    with pytest.raises(EgocastError, match="with hard links"), artifact.write():
        pass
    assert list(artifact.root.iterdir()) == []


def test_an_artifact_from_a_later_release_is_refused(store):
    artifact = store.artifact("kind", 1)
    with artifact.write():
        pass
    (artifact.root / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(EgocastError, match="format 99"):
        _ = artifact.folder


def test_identities_do_not_depend_on_where_the_home_is(tmp_path):
    here, there = Store(tmp_path / "here"), Store(tmp_path / "there")
    assert (
        here.artifact("b", here.artifact("a", 1)).identity
        == there.artifact("b", there.artifact("a", 1)).identity
    )


def test_a_file_changed_with_its_size_and_time_kept_gets_a_new_digest(store, tmp_path):
    path = tmp_path / "video"
    path.write_bytes(b"before")
    digest, stat = store.digest(path), path.stat()
    path.write_bytes(b"after!")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert store.digest(path) != digest


def test_a_model_folder_is_pinned_by_its_content(store, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_text("one")
    before = pin("llm.model", str(tmp_path), store)
    (tmp_path / "pooling").mkdir()
    (tmp_path / "pooling" / "config.json").write_text("{}")
    assert pin("llm.model", str(tmp_path), store).revision != before.revision
    with pytest.raises(EgocastError, match="has changed"):
        before.fetch()


def test_a_model_that_is_neither_a_folder_nor_a_name_is_named(store):
    with pytest.raises(EgocastError, match=r"llm.model is '/no/such/folder'"):
        pin("llm.model", "/no/such/folder", store)
