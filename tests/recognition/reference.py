"""Random checkpoints in the authors' format, and the paper's equations in plain PyTorch."""

import math

import torch
from torch import nn

LAYER = "transformer_encoder.layer."


def _layer(width, feedforward):
    return nn.TransformerEncoderLayer(width, 8, feedforward, batch_first=True).eval()


def _linear(name, inputs, outputs):
    return {
        f"{name}.{key}": value for key, value in nn.Linear(inputs, outputs).state_dict().items()
    }


def _apply(state, name, inputs):
    return inputs @ state[f"{name}.weight"].T + state[f"{name}.bias"]


def _encode(state, tokens):
    layer = _layer(*reversed(state[LAYER + "linear1.weight"].shape))
    layer.load_state_dict(
        {key.removeprefix(LAYER): value for key, value in state.items() if key.startswith(LAYER)}
    )
    for _ in range(4):
        tokens = layer(tokens)
    return tokens


def _random_layer(width):
    state = _layer(width, 2 * width).state_dict()
    return {LAYER + key: value + 0.05 * torch.randn_like(value) for key, value in state.items()}


def recogniser_state(*, classes, modalities=("visual", "audio"), window=9, features=16, width=32):
    torch.manual_seed(0)
    state = _random_layer(width)
    state["feature_embedding.positional_embedding"] = torch.randn(1, window + len(classes), width)
    for name in (*classes, *(modalities if len(modalities) == 2 else ())):
        state[f"feature_embedding.{name}_embedding"] = torch.randn(1, 1, width)
    for name in modalities:
        state |= _linear(f"feature_embedding.{name}_projection", features, width)
    for name, count in classes.items():
        state |= _linear(f"fc_{name}", width, count)
    return state


def recogniser_logits(state, heads, inputs):
    """Equations 1 and 2, for one window of {modality: (window, clips, features)}."""
    positions = state["feature_embedding.positional_embedding"][0]
    tokens = []
    for name, segments in inputs.items():
        modality = state.get(f"feature_embedding.{name}_embedding", torch.zeros(1)).flatten()
        for place, clips in enumerate(segments):
            projected = _apply(state, f"feature_embedding.{name}_projection", clips).relu()
            tokens.extend(projected + positions[place] + modality)
    for place, head in enumerate(heads, start=-len(heads)):
        tokens.append(state[f"feature_embedding.{head}_embedding"].flatten() + positions[place])
    summaries = _encode(state, torch.stack(tokens)[None])[0, -len(heads) :]
    return [
        _apply(state, f"fc_{head}", token) for head, token in zip(heads, summaries, strict=True)
    ]


def language_state(*, classes, width=32):
    torch.manual_seed(1)
    state = _random_layer(width) | _linear("decoder", width, sum(classes.values()))
    for name, count in classes.items():
        state[f"{name}.weight"] = 0.2 * torch.randn(count + 1, width // len(classes))
    wave = [math.sin, math.cos]
    table = [
        [wave[i % 2](place / 10_000 ** (i // 2 * 2 / width)) for i in range(width)]
        for place in range(20)
    ]
    return state | {"pos_encoder.pe": torch.tensor(table)[:, None]}


def language_logits(state, tables, labels):
    """The logits at each place of one (window, heads) sequence."""
    joined = torch.cat(
        [state[f"{name}.weight"][labels[:, head]] for head, name in enumerate(tables)], -1
    )
    tokens = joined * math.sqrt(joined.shape[-1]) + state["pos_encoder.pe"][: len(labels), 0]
    return _apply(state, "decoder", _encode(state, tokens[None])[0])


def save(state, path):
    torch.save({"epoch": 1, "state_dict": state, "best_prec1": 45.0}, path)
    return path
