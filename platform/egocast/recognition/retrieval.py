"""Recognition as video-text retrieval, with a tuned text encoder (PALM, appendix B.4)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from egocast.core.actions import Labels, Taxonomy
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision, Settings
from egocast.core.windows import Indices
from egocast.perception.backbones import loading
from egocast.perception.feature_table import FeatureTable
from egocast.perception.features import Features
from egocast.recognition.classifier import Classifier, WindowScores
from egocast.recognition.heads import Heads
from egocast.recognition.projection import Standardization
from egocast.storage.pretrained import Pretrained
from egocast.storage.weights import save_network
from egocast.training.objective import Objective

TEMPERATURE = 0.05
TEXTS_PER_BATCH = 256


class RetrievalSpec(Settings):
    kind: Literal["retrieval"] = "retrieval"
    heads: Heads
    feature_width: int


class RetrievalRecognizer(Classifier):
    """Keeps each action's text as a vector, so it needs no text encoder once it is trained."""

    texts: Tensor

    def __init__(self, spec: RetrievalSpec) -> None:
        super().__init__()
        self.spec, self.heads, self.window, self.target = spec, spec.heads, 1, 0
        self.feature_widths = {"video": spec.feature_width}
        self.scaling = Standardization(spec.feature_width)
        self.register_buffer("texts", torch.zeros(sum(spec.heads.sizes), spec.feature_width))

    def forward(self, segments: Tensor, texts: Tensor) -> Tensor:
        """Return the (segments, texts) logits."""
        return (
            functional.normalize(self.scaling.scale(segments))
            @ functional.normalize(texts).T
            / TEMPERATURE
        )

    @torch.inference_mode()
    def score(
        self, features: Features, windows: Indices, precision: Precision, report: Report = ignore
    ) -> WindowScores:
        segments = features["video"].clips[windows[:, 0]].mean(1).to(self.texts.device)
        report(Update(advance=len(windows)))
        return WindowScores(self.heads.normalize(self(segments, self.texts)).cpu())


class RetrievalObjective(Objective):
    """The video features stay as they are, and the texts learn to lie beside them."""

    def __init__(
        self,
        text_model: Pretrained,
        taxonomy: Taxonomy,
        heads: Heads,
        features: Sequence[Features],
        actions: Labels,
    ) -> None:
        import transformers  # Takes seconds to import.

        super().__init__()
        tracks = [video["video"] for video in features]
        self.table = FeatureTable(tracks, list(map(len, actions)))
        self.model = RetrievalRecognizer(RetrievalSpec(heads=heads, feature_width=self.table.width))
        self.model.scaling.standardize(tracks)
        self.names = [" ".join(taxonomy.names(action).values()) for action in heads.actions or ()]
        self.labels = heads.encode([each for video in actions for each in video])[:, 0]
        self.num_examples = len(self.labels)
        with loading(text_model, "a text encoder") as folder:
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
            self.encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
        if pooler := getattr(self.encoder, "pooler", None):
            pooler.requires_grad_(False)  # Its output is not used.
        self.to_video = nn.Linear(self.encoder.config.hidden_size, self.model.spec.feature_width)

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        """A contrastive loss both ways, in which all segments of an action are its positives."""
        classes, own = self.labels[indices.cpu()].unique(return_inverse=True)
        texts = self._embed([self.names[label] for label in classes])
        logits = self.model(self.table.read(indices[:, None]).mean((1, 2)), texts).float()
        matches = functional.one_hot(own).to(logits)
        to_text = (logits.log_softmax(1) * matches).sum(1)
        to_video = (logits.softmax(0) * matches).sum(0).log()
        return -torch.add(to_text.mean(), to_video.mean())

    @torch.no_grad()
    def save(self, folder: Path) -> None:
        self.eval()
        starts = range(0, len(self.names), TEXTS_PER_BATCH)
        self.model.texts = torch.cat(
            [self._embed(self.names[at : at + TEXTS_PER_BATCH]) for at in starts]
        )
        save_network(self.model, self.model.spec, folder)

    def _embed(self, names: list[str]) -> Tensor:
        inputs = self.tokenizer(names, padding=True, return_tensors="pt").to(
            self.model.texts.device
        )
        mask = inputs["attention_mask"][..., None]
        vectors: Tensor = self.to_video(
            (self.encoder(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)
        )
        return vectors
