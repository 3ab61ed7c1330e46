"""Fine-tuning: a stage's training starts from a registered pipeline's weights."""

import json
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from safetensors.torch import load_file

from egocast.anticipation.compact import CompactModel
from egocast.core.actions import Action, Taxonomy, label_key
from egocast.core.errors import some
from egocast.detection.network import DetectorNetwork
from egocast.recognition.extensions import OwnRecognizer
from egocast.storage.artifacts import Artifact
from egocast.training.inheritance import Classes, FineTuning, inherit
from egocast.training.objective import Objective

# What a model has counted in its training videos, rather than learnt from them.
COUNTED = ("priors",)


@dataclass(frozen=True)
class Start:
    part: Artifact
    before: Taxonomy
    now: Taxonomy
    rate: float
    """The share of the learning rate at which inherited weights change."""

    def apply(self, objective: Objective) -> Objective:
        model, folder = objective.get_submodule("model"), self.part.folder
        saved = load_file(folder / "weights.safetensors")
        learnt = {name: weights for name, weights in saved.items() if name not in COUNTED}
        inherited = inherit(model, learnt, list(self._classes(model)))
        afresh = [name for name, _ in model.named_parameters() if name not in inherited]
        remark = f"Some weights did not fit, and started afresh: {some(afresh)}." if afresh else ""
        marks = {f"model.{name}": marked for name, marked in inherited.items()}
        return FineTuning(objective, marks, self.rate, remark)

    def _classes(self, model: Any) -> Iterator[Classes]:
        if isinstance(model, DetectorNetwork):
            return
        before, now = _keyed(self.before), _keyed(self.now)
        yield Classes(before.verbs, now.verbs, _grown(model, "verbs").state_dict())
        yield Classes(before.nouns, now.nouns, _grown(model, "nouns").state_dict())
        if not isinstance(model, CompactModel) and model.heads.actions:
            old = json.loads((self.part.folder / "spec.json").read_bytes())["heads"]["actions"]
            yield Classes(
                _named(old, before),
                _named(model.heads.actions, now),
                _grown(model, "actions").state_dict(),
            )


def starting(start: Start | None, make: Callable[[], Objective]) -> Callable[[], Objective]:
    return (lambda: start.apply(make())) if start else make


def _keyed(taxonomy: Taxonomy) -> Taxonomy:
    return Taxonomy(tuple(map(label_key, taxonomy.verbs)), tuple(map(label_key, taxonomy.nouns)))


def _named(actions: Sequence[Sequence[int]], taxonomy: Taxonomy) -> list[Hashable]:
    return [(taxonomy.verbs[verb], taxonomy.nouns[noun]) for verb, noun in actions]


def _grown(model: Any, kind: str) -> Any:
    """Return the same network with one more verb, noun or action."""
    spec, count = model.spec, f"num_{kind}"
    if isinstance(model, OwnRecognizer):
        more = {kind: (*getattr(spec, kind), "other")}
        return OwnRecognizer(spec.model_copy(update=more), model.extension)
    if isinstance(model, CompactModel):
        return CompactModel(spec.model_copy(update={count: getattr(spec, count) + 1}))
    if kind == "actions":
        heads = replace(spec.heads, actions=(*spec.heads.actions, Action(0, 0)))
    else:
        heads = replace(spec.heads, **{count: getattr(spec.heads, count) + 1})
    return type(model)(spec.model_copy(update={"heads": heads}))
