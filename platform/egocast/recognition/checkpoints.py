"""The checkpoints that MTCN's authors publish, read into our models."""

import pickle
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

from egocast.core.errors import EgocastError, Problems
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lms import MaskedLM
from egocast.recognition.settings import ActionLMSettings, MTCNSettings, TransformerSettings
from egocast.storage.weights import Network

ModelSettings = TypeVar("ModelSettings", bound=TransformerSettings)
LAYER_NAMES = {
    "output": "self_attn.out_proj",
    "attention_norm": "norm1",
    "expand": "linear1",
    "contract": "linear2",
    "feedforward_norm": "norm2",
}
MODALITY_NAMES = {"video": "visual", "audio": "audio"}
# A checkpoint's weights do not show these, so they are the paper's unless a job sets them.
PAPER = {"heads": 8, "layers": 4}


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            saved = torch.load(path, "cpu", weights_only=True)
            self.state: Mapping[str, Tensor] = saved["state_dict"]
        except OSError as error:
            raise EgocastError(f"Cannot read the checkpoint {path}: {error.strerror}.") from error
        except (
            pickle.UnpicklingError,
            RuntimeError,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
            struct.error,
        ) as error:
            raise EgocastError(
                f"{path} is not a torch.save dictionary of plain values with a state_dict."
            ) from error

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.state:
            raise EgocastError(f"{self.path} has no weight {name}; is it this model's checkpoint?")
        return self.state[name]

    def mtcn_settings(self, settings: MTCNSettings) -> MTCNSettings:
        """Return the settings that describe this recogniser. Those that a job sets must agree."""
        one_head = "fc_action.weight" in self.state
        has_audio = "feature_embedding.audio_projection.weight" in self.state
        window = self["feature_embedding.positional_embedding"].shape[1] - (1 if one_head else 2)
        if window != settings.window:
            raise EgocastError(
                f"{self.path} is for a window of {window}, but mtcn.window is {settings.window}; "
                f"set mtcn.window={window}."
            )
        shown = {
            "summary": "action" if one_head else "verb_noun",
            "modalities": "both" if has_audio else "video",
            "positions": "absolute",
            "start_from_target": False,
        }
        return self._settle("mtcn", settings, shown)

    def action_lm_settings(self, settings: ActionLMSettings) -> ActionLMSettings:
        return self._settle("action_lm", settings, {"kind": "masked"})

    def mtcn(self, spec: MTCNSpec) -> MTCN:
        model, heads = MTCN(spec), ["action"] if spec.heads.actions else ["verb", "noun"]
        state = model.state_dict() | self._layer()
        self._require_classes([len(self[f"fc_{head}.bias"]) for head in heads], spec.heads.sizes)
        for kind in ("weight", "bias"):
            state[f"classifier.{kind}"] = torch.cat([self[f"fc_{head}.{kind}"] for head in heads])
            for ours in spec.feature_widths:
                state[f"projections.{ours}.linear.{kind}"] = self[
                    f"feature_embedding.{MODALITY_NAMES[ours]}_projection.{kind}"
                ]
        for name, width in spec.feature_widths.items():
            if (expected := state[f"projections.{name}.linear.weight"].shape[1]) != width:
                raise EgocastError(
                    f"{self.path} takes {name} features of width {expected}, "
                    f"but these have width {width}; use the features that it was trained on."
                )
        if spec.settings.modalities == "both":
            if len(spec.feature_widths) < 2:
                raise EgocastError(
                    f"{self.path} takes video and audio features, but only one kind was found."
                )
            state["modalities"] = self._vectors(*MODALITY_NAMES.values())
        state["summaries"], state["positions"] = self._vectors(*heads), self._vectors("positional")
        return self._load(model, state)

    def action_lm(self, spec: ActionLMSpec) -> MaskedLM:
        tables = ["encoder"] if spec.heads.actions else ["verb_encoder", "noun_encoder"]
        weights = [self[f"{table}.weight"] for table in tables]
        self._require_classes([len(weight) - 1 for weight in weights], spec.heads.sizes)
        state = self._layer() | {
            f"embedding.tables.{head}.weight": weight for head, weight in enumerate(weights)
        }
        state |= {f"classifier.{kind}": self[f"decoder.{kind}"] for kind in ("weight", "bias")}
        return self._load(MaskedLM(spec), state)

    def _settle(
        self, group: str, settings: ModelSettings, shown: Mapping[str, object]
    ) -> ModelSettings:
        feedforward, width = self["transformer_encoder.layer.linear1.weight"].shape
        shown = {"width": width, "feedforward": feedforward, "shared_layers": True, **shown}
        given, problems = settings.model_dump(exclude_unset=True), Problems()
        for key, value in shown.items():
            if given.get(key, value) != value:
                problems.add(
                    f"{self.path} has {group}.{key}={value}, but the job sets {given[key]}; "
                    "make them agree."
                )
        settled = settings.model_copy(update={**PAPER, **given, **shown})
        if width % settled.heads:
            problems.add(
                f"{self.path} has width {width}; set {group}.heads to a number that divides it."
            )
        problems.raise_if_any()
        return settled

    def _require_classes(self, found: list[int], wanted: list[int]) -> None:
        if found != wanted:
            raise EgocastError(
                f"{self.path} has heads of {found} classes, but the dataset needs {wanted}."
            )

    def _vectors(self, *names: str) -> Tensor:
        return torch.cat([self[f"feature_embedding.{name}_embedding"][0] for name in names])

    def _layer(self) -> dict[str, Tensor]:
        state = {}
        for kind in ("weight", "bias"):
            joined = self[f"transformer_encoder.layer.self_attn.in_proj_{kind}"]
            state[f"query.{kind}"], state[f"key_value.{kind}"] = joined.tensor_split(
                [len(joined) // 3]
            )
            for ours, theirs in LAYER_NAMES.items():
                state[f"{ours}.{kind}"] = self[f"transformer_encoder.layer.{theirs}.{kind}"]
        return {f"encoder.layers.0.{name}": weight for name, weight in state.items()}

    def _load(self, model: Network, state: Mapping[str, Tensor]) -> Network:
        try:
            model.load_state_dict(state)
        except RuntimeError as error:
            raise EgocastError(
                f"{self.path} does not fit: {' '.join(str(error).split())}"
            ) from error
        return model.eval()
