from pathlib import Path

import pytest
from hypothesis import settings

from egocast.storage.artifacts import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parent.parent.parent / "shared" / "data"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share a costly fixture in one process."""
    for item in items:
        group = "trained" if "trained" in item.fixturenames else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """Keep every test away from the developer's own store, tracking server and cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EGOCAST_HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture
def store():
    return Store.from_environment()


@pytest.fixture
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public annotations and videos in ../shared/data")
    return SHARED_DATA
