"""Looking at runs in MLflow."""

import webbrowser

from egocast.api.progress import status_console
from egocast.runtime.tracking import Tracker
from egocast.runtime.ui import HOST, mlflow_server
from egocast.storage.artifacts import Store


def ui(*, port: int = 5000, browser: bool = True) -> None:
    """Open MLflow. Unless a tracking server is in use, serve it on loopback until interrupted."""
    tracker = Tracker.open(Store.from_environment())

    def show(server: str) -> None:
        address = f"{server}/#/experiments/{tracker.experiment_id}/runs"
        status_console(quiet=False).print(f"MLflow is at {address}")
        if browser:
            webbrowser.open(address)

    if tracker.uri.startswith("http"):
        show(tracker.address)
        return
    with mlflow_server(tracker.uri, port) as server:
        show(f"http://{HOST}:{port}")
        server.wait()
