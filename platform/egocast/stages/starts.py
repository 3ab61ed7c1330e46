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
from egocast.training.inheritance import Classes, inherit
from egocast.training.objective import Objective

# What a model has counted in its training videos, rather than learnt from them.
COUNTED = ("priors",)


@dataclass(frozen=True)
class Start:
    part: Artifact
    before: Taxonomy
    now: Taxonomy

    def apply(self, objective: Any) -> None:
        model, folder = objective.model, self.part.folder
        saved, own = load_file(folder / "weights.safetensors"), model.state_dict()
        saved |= {name: own[name] for name in COUNTED if name in own}
        if unfitting := inherit(model, saved, list(self._classes(model))):
            note = f"Some weights did not fit, and started afresh: {some(unfitting)}."
            objective.note = lambda: note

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
    def make_and_start() -> Objective:
        objective = make()
        if start:
            start.apply(objective)
        return objective

    return make_and_start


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
