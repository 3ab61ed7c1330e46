"""MTCN and its language model in plain PyTorch, each with the weights of one of egocast's."""

from copy import deepcopy

import torch
from torch import nn


class PlainEncoder(nn.Module):
    def __init__(self, model):
        super().__init__()
        settings, (ours,) = model.spec.settings, model.encoder.layers
        self.depth = settings.layers
        self.layer = layer = nn.TransformerEncoderLayer(
            settings.width, settings.heads, settings.feedforward, settings.dropout, batch_first=True
        )
        for name in ("weight", "bias"):
            joined = torch.cat([getattr(ours.query, name), getattr(ours.key_value, name)])
            setattr(layer.self_attn, f"in_proj_{name}", nn.Parameter(joined.detach()))
        for plain, own in (
            (layer.self_attn.out_proj, ours.output),
            (layer.linear1, ours.expand),
            (layer.linear2, ours.contract),
            (layer.norm1, ours.attention_norm),
            (layer.norm2, ours.feedforward_norm),
        ):
            plain.load_state_dict(own.state_dict())

    def forward(self, tokens):
        for _ in range(self.depth):
            tokens = self.layer(tokens)
        return tokens


class PlainMTCN(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.dropout = nn.Dropout(model.spec.settings.input_dropout)
        self.projections = nn.ModuleList(_copy(own.linear) for own in model.projections.values())
        self.modalities, self.summaries, self.positions = map(
            deepcopy, (model.modalities, model.summaries, model.positions)
        )
        self.encoder, self.classifier = PlainEncoder(model), _copy(model.classifier)

    def forward(self, features):
        """Turn (batch, 2, window, clips, features) into the logits of every token."""
        tokens = [
            (project(self.dropout(own)).relu() + modality + self.positions[:-2, None]).flatten(1, 2)
            for own, project, modality in zip(
                features.unbind(1), self.projections, self.modalities, strict=True
            )
        ]
        summaries = (self.summaries + self.positions[-2:]).expand(len(features), -1, -1)
        return self.classifier(self.encoder(self.dropout(torch.cat([*tokens, summaries], 1))))


class PlainMaskedLM(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.tables, self.scale = deepcopy(model.embedding.tables), model.embedding.scale
        self.register_buffer("positions", model.positions.clone())
        self.encoder, self.classifier = PlainEncoder(model), _copy(model.classifier)

    def forward(self, labels, places):
        """Return the logits at one place of each of (batch, window, 2) labels."""
        parts = [table(own) for table, own in zip(self.tables, labels.unbind(-1), strict=True)]
        encoded = self.encoder(self.scale * torch.cat(parts, -1) + self.positions)
        return self.classifier(encoded[torch.arange(len(places)), places])


def _copy(linear):
    plain = nn.Linear(linear.in_features, linear.out_features)
    plain.load_state_dict(linear.state_dict())
    return plain
