"""MTCN's audio-visual transformer (Kazakos et al., 2021, section 3.1)."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from egocast.core.compute import autocast, quick_fp32
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision, Settings
from egocast.core.windows import Indices
from egocast.perception.features import Features, Modality
from egocast.recognition.classifier import Classifier, WindowScores
from egocast.recognition.dropout import Dropout
from egocast.recognition.heads import Heads
from egocast.recognition.projection import Projections
from egocast.recognition.settings import Clips, MTCNSettings
from egocast.recognition.transformer import Encoder, fourier_features

# A CPU is quickest while a batch stays in its cache.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}


class MTCNSpec(Settings):
    kind: Literal["mtcn"] = "mtcn"
    settings: MTCNSettings
    heads: Heads
    feature_widths: dict[Modality, int]


class MTCNOutput(NamedTuple):
    logits: Tensor
    """(batch, classes), for the target segment."""
    token_logits: Tensor | None
    """(batch, modalities, window, clips, classes), for each token's own segment, in training."""
    attention: Tensor | None
    """(batch, heads, modalities, window): where each summary token looked last, in evaluation."""


class MTCN(Classifier):
    positions: Tensor

    def __init__(self, spec: MTCNSpec, clips: Clips = "averaged") -> None:
        super().__init__()
        self.spec, self.clips, settings = spec, clips, spec.settings
        self.heads, self.window, self.target = spec.heads, settings.window, settings.target
        self.feature_widths, summaries = spec.feature_widths, len(spec.heads.sizes)
        places = settings.window + summaries

        def vectors(count: int) -> nn.Parameter:
            return nn.Parameter(settings.embedding_std * torch.randn(count, settings.width))

        self.projections = Projections(spec.feature_widths, settings.width, settings.input_dropout)
        self.modalities = vectors(2) if len(self.projections) == 2 else None
        self.summaries = vectors(summaries)
        match settings.positions:
            case "absolute":
                self.positions = vectors(places)
            case "fourier":
                self.register_buffer("positions", fourier_features(places, settings.width))
            case "relative":
                self.register_buffer("positions", torch.zeros(places, settings.width))
        self.dropout = Dropout(settings.input_dropout)
        self.encoder = Encoder(
            settings, relative_positions=places if settings.positions == "relative" else 0
        )
        self.classifier = nn.Linear(settings.width, sum(spec.heads.sizes))

    def project(self, features: Mapping[Modality, Tensor]) -> Tensor:
        """Turn each modality's (..., clips, features) into (..., modalities, clips, width)."""
        return torch.stack(
            [self.projections[name](features[name]) for name in self.spec.feature_widths], dim=-3
        )

    def forward(self, projected: Tensor, present: Tensor) -> MTCNOutput:
        """Classify each window's target segment.

        `projected` is (batch, window, modalities, clips, width) and `present` is (batch, window,
        modalities). All clips of a segment share its position.
        """
        batch, window, modalities, clips, _ = projected.shape
        summaries, device = len(self.summaries), projected.device
        tokens = projected.transpose(1, 2)
        if self.modalities is not None:
            tokens = tokens + self.modalities[:, None, None]
        starts = self.summaries.expand(batch, -1, -1)
        if self.spec.settings.start_from_target:
            own = projected[:, self.target].mean(2) * present[:, self.target, :, None]
            starts = starts + own.sum(1, keepdim=True)
        tokens = torch.cat([tokens.flatten(1, 3), starts], dim=1)
        places = torch.arange(window + summaries, device=device)
        places = torch.cat(
            [places[:window].repeat_interleave(clips).repeat(modalities), places[window:]]
        )
        visible = present.transpose(1, 2).flatten(1).repeat_interleave(clips, dim=1)
        last_tokens = torch.arange(len(places) - summaries, len(places), device=device)

        encoded, attention = self.encoder(
            self.dropout(tokens + self.positions[places]),
            wanted=None if self.training else last_tokens.expand(batch, -1),
            present=torch.cat([visible, visible.new_ones(batch, summaries)], dim=1),
            positions=places,
        )
        logits = self.classifier(encoded)
        # Each summary token answers for its own head only.
        heads = logits[:, -summaries:].split(self.spec.heads.sizes, -1)
        target = torch.cat([head[:, token] for token, head in enumerate(heads)], dim=-1)
        grid = (modalities, window, clips)
        if self.training:
            return MTCNOutput(target, logits[:, :-summaries].unflatten(1, grid), None)
        return MTCNOutput(target, None, attention[..., :-summaries].unflatten(-1, grid).sum(-1))

    @torch.inference_mode()
    def score(
        self, features: Features, windows: Indices, precision: Precision, report: Report = ignore
    ) -> WindowScores:
        with autocast(self.spec.settings.precision(precision)), quick_fp32():
            projected, present = self._project_once(features, int(windows.max()) + 1)
            _, modalities, clips, _ = projected.shape
            most = TOKENS_PER_BATCH[projected.device.type]
            batch_size = max(1, most // (self.window * modalities * clips))
            scores, attention = [], []
            for batch in torch.from_numpy(windows).split(batch_size):
                tokens, views = projected[batch], 1
                if self.clips == "averaged":
                    tokens, views = tokens.movedim(3, 1).flatten(0, 1)[:, :, :, None], clips
                output = self(tokens, present[batch].repeat_interleave(views, 0))
                logits = output.logits.float().unflatten(0, (-1, views)).mean(1)
                scores.append(self.heads.normalize(logits))
                attention.append(output.attention.unflatten(0, (-1, views)).mean(1))
                report(Update(advance=len(batch)))
        return WindowScores(torch.cat(scores).cpu(), torch.cat(attention).cpu())

    def _project_once(self, features: Features, segments: int) -> tuple[Tensor, Tensor]:
        """Project each segment, however many windows it is in. A missing track is masked."""
        device, widths = self.summaries.device, self.spec.feature_widths
        num_clips = next((track.clips.shape[1] for track in features.values()), 1)
        num_clips = 1 if self.clips == "pooled" else num_clips
        clips: dict[Modality, Tensor] = {}
        present = torch.zeros(segments, len(widths), dtype=torch.bool)
        for column, (name, width) in enumerate(widths.items()):
            if name in features:
                own = features[name].clips[:segments].to(device)
                clips[name] = own.mean(1, keepdim=True) if self.clips == "pooled" else own
                present[:, column] = features[name].present[:segments]
            else:
                clips[name] = torch.zeros(segments, num_clips, width, device=device)
        return self.project(clips), present.to(device)
