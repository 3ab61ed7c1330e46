"""`egocast store --clean` removes what nothing uses, and nothing else."""

import pytest

import egocast
from egocast.api.resuming import keep_for
from egocast.core.errors import without_login
from egocast.runtime.tracking import Tracker
from egocast.stages.stage import Stage
from egocast.storage.artifacts import Store
from egocast.storage.uses import record_uses


def test_only_what_no_run_uses_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("EGOCAST_HOME", str(tmp_path))
    store = Store.from_environment()
    tracker, made = Tracker.open(store), {}
    for name in ("finished", "running", "deleted", "collected", "foreign", "orphan"):
        made[name] = artifact = store.artifact("kind", name)
        with artifact.write() as folder:
            (folder / "file").write_text(name)
        (artifact.root / "draft").mkdir()
        (artifact.root / "draft" / "half").write_text("written")
    for name in ("finished", "running", "deleted"):
        keep_for(run := tracker.start(name, {}), store, [Stage(name, (made[name],), None)])
        if name != "running":
            run.end("FINISHED")
    tracker.client.delete_run(run.id)
    record_uses(store, tracker.identity, "a" * 32, [made["collected"]])
    record_uses(store, "another MLflow", "b" * 32, [made["foreign"]])

    assert egocast.store().kinds["kind"].unused_bytes > 0
    assert all(each.exists for each in made.values())
    egocast.store(clean=True)
    kept = [(each.folder / "file").read_text() for each in made.values() if each.exists]
    assert kept == ["finished", "running", "foreign"]
    assert [name for name in made if (made[name].root / "draft").exists()] == ["running", "foreign"]
    assert egocast.store().kinds["kind"].unused_bytes == 0


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("at http://me:secret@host:5000/api failed", "at http://host:5000/api failed"),
        ("postgresql://me:se/cr@t@db/x", "postgresql://db/x"),
        ("postgresql://db/x?user=me&password=secret", "postgresql://db/x?user=me&password="),
        ("s3://bucket/me@lab/video.mp4", "s3://bucket/me@lab/video.mp4"),
    ],
)
def test_no_password_is_shown(address, shown):
    assert without_login(address) == shown
