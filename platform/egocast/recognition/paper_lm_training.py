"""The paper's language models' training examples and loss."""

from pathlib import Path

import torch
from torch import Tensor

from egocast.core.actions import Labels
from egocast.core.windows import video_windows
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.paper_lms import BiLSTM, MaskedLM, NGram
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick


def label_windows(spec: ActionLMSpec, actions: Labels) -> Tensor:
    """Return (segments, window, heads): the labels around every segment of every video."""
    videos = [
        spec.heads.encode(video)[video_windows(len(video), size=spec.window, position=spec.target)]
        for video in actions
    ]
    return torch.cat(videos)


def count_ngrams(spec: ActionLMSpec, actions: Labels, folder: Path) -> None:
    windows = label_windows(spec, actions)
    model = NGram(spec.model_copy(update={"num_windows": len(windows)}))
    model.windows.copy_(windows)
    save_network(model, model.spec, folder)


class PaperLMObjective(Objective):
    windows: Tensor

    def __init__(self, spec: ActionLMSpec, actions: Labels) -> None:
        super().__init__()
        self.spec = spec
        self.model = BiLSTM(spec) if spec.settings.kind == "bilstm" else MaskedLM(spec)
        self.register_buffer("windows", label_windows(spec, actions))
        self.num_examples, self.num_chances = len(self.windows), 3
        self.is_replayable = not spec.settings.scheduled_sampling

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        heads, labels = self.spec.heads, self.windows[indices]
        masked, resampled = pick(chances[:, :2], self.spec.window).T
        if share := self.spec.settings.scheduled_sampling:
            rows = ((chances[:, 2] < share) & (resampled != masked)).nonzero()[:, 0]
            if len(rows):
                with torch.no_grad():
                    guesses, _ = heads.best(self._guess(labels[rows], resampled[rows]), 1)
                torch.clear_autocast_cache()  # Weights cast without gradients must not be reused.
                labels[rows, resampled[rows]] = guesses[:, 0]
        truth = labels.take_along_dim(masked[:, None, None], 1)[:, 0]
        return -heads.log_probability(self._guess(labels, masked), truth).mean()

    def save(self, folder: Path) -> None:
        save_network(self.model, self.spec, folder)

    def _guess(self, labels: Tensor, places: Tensor) -> Tensor:
        beliefs = self.model.believe(self.model.hide(labels, places))
        return self.spec.heads.normalize(self.model(beliefs, places))
