"""Pipelines that earlier releases stored must open whole. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from egocast.anticipation.forecaster import Past
from egocast.core.actions import Action
from egocast.core.errors import EgocastError
from egocast.perception.features import Track
from egocast.pipeline.pipeline import Pipeline, save_pipeline
from egocast.storage.pretrained import pin

FORMAT_1 = Path(__file__).parent / "format_1"


def test_format_1_gives_the_answers_that_it_gave():
    pipeline = Pipeline(FORMAT_1)
    track = Track(20 * torch.arange(40.0).sin().view(5, 2, 4), torch.ones(5, dtype=torch.bool))
    recognized = pipeline.recognizer.recognize({"video": track, "audio": track}, 5)
    assert recognized.actions == [(1, 0), (0, 1), (0, 1), (1, 1), (0, 0)]
    assert recognized.scores == pytest.approx([0.2053, 0.2506, 0.253, 0.1938, 0.2296], abs=2e-4)
    (future,) = pipeline.forecast(Past((Action(0, 0), Action(1, 1))))
    assert list(map(str, future)) == ["cut pan", "wash cup"]


def test_format_1_with_palm_and_captions_is_read(tmp_path):
    shutil.copy(FORMAT_1 / "palm.json", tmp_path / "pipeline.json")
    spec = Pipeline(tmp_path).spec
    assert (spec.forecaster.llm.model.name, spec.captioner.settings.question) == (
        "HuggingFaceTB/SmolLM2-135M",
        "intention",
    )


def test_a_later_format_is_refused_by_name(tmp_path):
    (tmp_path / "pipeline.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(EgocastError, match="format 99"):
        Pipeline(tmp_path)


def test_a_model_from_a_folder_travels_with_its_pipeline(tmp_path, store):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text("{}")
    model = pin("model", str(tmp_path / "model"), store)
    (tmp_path / "saved").mkdir()
    spec = Pipeline(FORMAT_1).spec.model_copy(update={"encoders": {"video": model}})
    save_pipeline(spec, {}, tmp_path / "saved")
    shutil.rmtree(tmp_path / "model")
    moved = Pipeline((tmp_path / "saved").rename(tmp_path / "moved"))
    assert (moved.spec.encoders["video"].fetch() / "config.json").read_text() == "{}"
