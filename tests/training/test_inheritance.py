"""Fine-tuning starts from a network that says of each known class what it said before."""

from types import SimpleNamespace

import pytest
import torch

from egocast.anticipation.compact import CompactModel, CompactSpec
from egocast.anticipation.settings import CompactSettings
from egocast.core.actions import Action, Taxonomy
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.copy_lm import CopyLM
from egocast.recognition.copying import sure_beliefs
from egocast.recognition.heads import Heads
from egocast.recognition.mtcn import MTCN, MTCNSpec
from egocast.recognition.paper_lms import BiLSTM, MaskedLM
from egocast.recognition.settings import ActionLMSettings, MTCNSettings
from egocast.stages.starts import Start
from egocast.storage.weights import save_network
from egocast.training.objective import Objective

BEFORE = Taxonomy(("cut", "wash"), ("cup", "leek", "pan"))
SHUFFLED = Taxonomy(("Wash", "cut"), ("pan", "cup", "leek"))
GROWN = Taxonomy(("wash", "dry", "cut"), ("pan", "jar", "cup", "leek"))
STORY = [("cut", "leek"), ("wash", "pan"), ("wash", "cup")]


class Holder(Objective):
    num_examples, forward, save = 1, None, None

    def __init__(self, model):
        super().__init__()
        self.model = model


def story(taxonomy):
    return [taxonomy.find(*names) for names in STORY]


def heads(taxonomy, actions=None):
    return Heads(len(taxonomy.verbs), len(taxonomy.nouns), actions)


def carried(make, now, folder):
    """Return a network of the classes BEFORE, and one of those `now` that starts from it."""
    old, objective = make(BEFORE), Holder(make(now))
    save_network(old, old.spec, folder)
    assert Start(SimpleNamespace(folder=folder), BEFORE, now, 1).apply(objective).note() == ""
    return old.eval(), objective.model.eval()


@pytest.mark.parametrize("is_one_head", [False, True])
def test_mtcn_keeps_the_logits_of_known_classes_among_new_ones(tmp_path, is_one_head):
    def make(taxonomy):
        actions = tuple(sorted({*story(taxonomy), *([Action(1, 1)] * (taxonomy == GROWN))}))
        own = heads(taxonomy, actions if is_one_head else None)
        settings = MTCNSettings(window=3, width=16)
        return MTCN(MTCNSpec(settings=settings, heads=own, feature_widths={"video": 4}))

    def logits(model, taxonomy):
        seen = model.project({"video": torch.arange(12.0).view(1, 3, 1, 4)})
        own = model(seen, torch.ones(1, 3, 1, dtype=torch.bool)).logits
        return model.heads.log_probability(own.expand(3, -1), model.heads.encode(story(taxonomy)))

    old, new = carried(make, GROWN, tmp_path)
    assert torch.allclose(logits(old, BEFORE), logits(new, GROWN), atol=1e-5)


@pytest.mark.parametrize("kind", [CopyLM, MaskedLM, BiLSTM])
def test_a_language_model_rates_a_story_as_it_did(tmp_path, kind):
    def make(taxonomy):
        settings = ActionLMSettings(width=16)
        return kind(ActionLMSpec(settings=settings, heads=heads(taxonomy), window=3, target=1))

    old, new = carried(make, SHUFFLED, tmp_path)
    rated = old.log_likelihood(torch.tensor([story(BEFORE)]))
    assert torch.allclose(rated, new.log_likelihood(torch.tensor([story(SHUFFLED)])), atol=1e-4)


def test_the_compact_forecaster_expects_what_it_did(tmp_path):
    def make(taxonomy):
        sizes = {"num_verbs": len(taxonomy.verbs), "num_nouns": len(taxonomy.nouns)}
        return CompactModel(CompactSpec(settings=CompactSettings(), observed=2, length=1, **sizes))

    def expected(model, taxonomy):
        labels = torch.tensor([story(taxonomy)])
        beliefs = sure_beliefs(labels[:, :2], model.sizes)
        return model(model.read(beliefs, torch.zeros(1, 2), None), beliefs, labels[:, 1:])

    old, new = carried(make, SHUFFLED, tmp_path)
    assert torch.allclose(expected(old, BEFORE), expected(new, SHUFFLED), atol=1e-4)
