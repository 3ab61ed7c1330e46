"""Running a trained pipeline on a video."""

from pathlib import Path

from egocast.api.progress import progress_bar, status_console
from egocast.pipeline.footage import read_footage
from egocast.pipeline.prediction import Prediction
from egocast.storage.artifacts import Store


def predict(
    name: str, video: str | Path, segments: str | Path, *, quiet: bool = False
) -> Prediction:
    """Recognise a video's segments and forecast what follows, with `NAME` or `NAME:VERSION`.

    `segments` is a table with the columns `start` and `stop`.
    """
    footage = read_footage(Path(video), Path(segments))
    console = status_console(quiet=quiet)
    with progress_bar(console, "predict") as report:
        # These are slow to import, so mistakes come first.
        from egocast.pipeline.pipeline import Pipeline
        from egocast.runtime.registry import registered_pipeline
        from egocast.runtime.tracking import Tracker

        with registered_pipeline(Tracker.open(Store.from_environment()), name) as folder:
            pipeline = Pipeline(folder)
            if "audio" in pipeline.spec.encoders and not footage.info.has_sound:
                console.print(f"{footage.path.name} has no sound, so audio is masked.")
            return pipeline.predict(footage, report)
