import pytest
import torch
import transformers

from egocast.anticipation.exemplars import ExemplarPool, TrainingWindows
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Taxonomy
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin

WORDING = Wording(Taxonomy(("cut", "turn", "turn on", "洗う"), ("cup", "tape", "tape measure")))
PROMPTER = Prompter(WORDING, "actions", length=3)
ROUTINE = [Action(0, 0), Action(2, 1), Action(1, 2), Action(3, 0)]
WINDOWS = TrainingWindows.cut([ROUTINE * 2] * 2, [], observed=2, length=3)
POOL = ExemplarPool(WINDOWS, torch.eye(4).repeat(2, 1))


@pytest.fixture(scope="session")
def smol():
    return pin("model", "HuggingFaceTB/SmolLM2-135M", Store.from_environment())


@pytest.fixture(scope="session")
def tiny(smol, tmp_path_factory):
    """A random model of the GPU job's architecture."""
    folder = tmp_path_factory.mktemp("qwen3")
    tokenizer = transformers.AutoTokenizer.from_pretrained(smol.fetch())
    sizes = {"hidden_size": 64, "intermediate_size": 128, "head_dim": 32, "num_hidden_layers": 2}
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        num_attention_heads=2,
        num_key_value_heads=1,
        initializer_range=0.1,
        **sizes,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return pin("model", str(folder), Store.from_environment())
