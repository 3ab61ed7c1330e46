"""A user's own network, in the place of MTCN."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from egocast.core.actions import Labels, Taxonomy
from egocast.core.compute import current_device, seed_everything
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision, Settings
from egocast.core.windows import Indices
from egocast.perception.feature_table import feature_tables
from egocast.perception.features import Features, Modality
from egocast.recognition.classifier import Classifier, WindowScores
from egocast.recognition.heads import Heads
from egocast.recognition.settings import MTCNSettings
from egocast.storage.extensions import Extension
from egocast.storage.weights import save_network
from egocast.training.objective import Objective
from egocast.training.videos import VideoBounds

WINDOWS_PER_BATCH = 128


class RecognitionTask(Settings):
    """What the user's network is made from."""

    kind: Literal["own"] = "own"
    verbs: tuple[str, ...]
    nouns: tuple[str, ...]
    widths: dict[Modality, int]
    clips: int
    window: int
    target: int
    """The place in a window of the segment that is recognised."""

    @property
    def heads(self) -> Heads:
        return Heads(len(self.verbs), len(self.nouns))


def require_recognizer(extension: Extension) -> None:
    if not issubclass(extension.definition("forward"), nn.Module):
        raise extension.fault("is not a torch.nn.Module; see docs/extending.md.")


class OwnRecognizer(Classifier):
    def __init__(self, spec: RecognitionTask, extension: Extension) -> None:
        super().__init__()
        self.spec, self.extension, self.network = spec, extension, extension.create(spec)
        self.heads, self.feature_widths = spec.heads, spec.widths
        self.window, self.target = spec.window, spec.target
        self.register_state_dict_post_hook(_untie)  # type: ignore[no-untyped-call]
        with torch.no_grad():  # This finds a wrong shape at once, and sizes any lazy layer.
            self.eval()({name: self._blank(name, 2) for name in spec.widths})

    def forward(self, features: Mapping[Modality, Tensor]) -> Tensor:
        """Turn each modality's (batch, window, clips, width) into (batch, classes) scores."""
        with self.extension.running("in forward"):
            logits = self.network(features)
        wanted = [(len(next(iter(features.values()))), size) for size in self.heads.sizes]
        parts = logits if isinstance(logits, tuple | list) else [logits]
        given = [tuple(each.shape) if torch.is_tensor(each) else type(each) for each in parts]
        if given != wanted:
            raise self.extension.fault(
                f"gave {' and '.join(map(str, given))}; give the logits of the verbs and of the "
                f"nouns, as tensors of {wanted[0]} and {wanted[1]}."
            )
        return self.heads.normalize(torch.cat(logits, -1))

    @torch.inference_mode()
    def score(
        self, features: Features, windows: Indices, precision: Precision, report: Report = ignore
    ) -> WindowScores:
        scores, device = [], current_device()
        for batch in torch.from_numpy(windows).split(WINDOWS_PER_BATCH):
            seen = {name: self._blank(name, len(batch)) for name in self.feature_widths}
            for name in seen.keys() & features.keys():
                seen[name].copy_(features[name].clips[batch])
            scores.append(self({name: each.to(device) for name, each in seen.items()}).cpu())
            report(Update(advance=len(batch)))
        if any(each.isnan().any() for each in scores):
            raise self.extension.fault("gave logits that are NaN or infinite.")
        return WindowScores(torch.cat(scores))

    def _blank(self, modality: Modality, count: int) -> Tensor:
        return torch.zeros(count, self.window, self.spec.clips, self.feature_widths[modality])


def _untie(_: nn.Module, state: dict[str, Tensor], *__: Any) -> None:
    """safetensors refuses weights that are tied or transposed."""
    state |= {name: own.clone(memory_format=torch.contiguous_format) for name, own in state.items()}


class OwnObjective(Objective):
    labels: Tensor

    def __init__(
        self,
        extension: Extension,
        settings: MTCNSettings,
        taxonomy: Taxonomy,
        features: Sequence[Features],
        actions: Labels,
    ) -> None:
        super().__init__()
        self.tables = feature_tables(features, list(map(len, actions)))
        task = RecognitionTask(
            verbs=taxonomy.verbs,
            nouns=taxonomy.nouns,
            widths={name: table.width for name, table in self.tables.items()},
            clips=next(iter(self.tables.values())).num_clips,
            window=settings.window,
            target=settings.target,
        )
        seed_everything(torch.initial_seed())  # Workers must start from the same weights.
        self.model, self.videos = OwnRecognizer(task, extension), VideoBounds(actions)
        if not any(each.requires_grad for each in self.parameters()):
            raise extension.fault("has no parameters to train.")
        self.register_buffer("labels", torch.tensor([each for video in actions for each in video]))
        self.num_examples = len(self.labels)
        self.normalizers = [
            each
            for each in self.train().modules()
            if isinstance(each, _BatchNorm) and each.training
        ]

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        model = self.model
        rows, _ = self.videos(indices, size=model.window, position=model.target)
        for layer in self.normalizers:  # A lone example has no statistics of its own.
            layer.train(len(indices) > 1)
        scores = model({name: table.read(rows) for name, table in self.tables.items()})
        # Workers wait for a gradient of every parameter, even of one that the network never uses.
        idle = sum(each.flatten()[:1].sum() for each in self.parameters())
        return 0 * idle - model.heads.log_probability(scores, self.labels[indices]).mean()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.model.spec, folder)
        self.model.extension.save(folder)
