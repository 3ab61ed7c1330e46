"""Predictions as files: JSON, a segment table to correct and train on, or subtitles."""

import html
import json
from collections.abc import Mapping

from egocast.datasets.sheets import as_csv
from egocast.datasets.table import COLUMNS
from egocast.pipeline.prediction import Prediction


def as_json(value: Mapping[str, object]) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2) + "\n"


def as_table(predictions: Mapping[str, Prediction]) -> str:
    """The mark at its start tells a spreadsheet that it is UTF-8."""
    rows = (
        (video, each.start, each.stop, each.verb, each.noun, "train", each.score)
        for video, prediction in predictions.items()
        for each in prediction.actions
    )
    return "\ufeff" + as_csv([(*COLUMNS, "score"), *rows])


def as_subtitles(prediction: Prediction) -> str:
    cues = (
        f"{_timestamp(each.start)} --> "
        f"{_timestamp(each.stop)}\n{html.escape(str(each), quote=False)}"
        for each in prediction.actions
    )
    return "\n\n".join(["WEBVTT", *cues]) + "\n"


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
