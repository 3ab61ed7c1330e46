import numpy as np
import pytest
import torch

from egocast.anticipation.baselines import Repeat, Retrieve
from egocast.anticipation.exemplars import ExemplarPool
from egocast.anticipation.forecaster import Past
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.lora import LoRAObjective
from egocast.anticipation.settings import ExemplarSettings, LoRASettings
from egocast.anticipation.wording import Wording
from egocast.core.actions import Action, Taxonomy
from egocast.core.windows import ForecastSettings
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin

WORDING = Wording(Taxonomy(("cut", "wash", "open", "thoroughly rinse"), ("cup",)))
PROTOCOL = ForecastSettings(observed=2, length=3, futures=2)
# Window n holds only verb n. They lie at 0, 10, 30 and -40 degrees from the query.
ANGLES = torch.tensor([0.0, 10, 30, -40]).deg2rad()
LABELS = torch.tensor([[verb, 0] for verb in range(4)])[:, None]
POOL = ExemplarPool(
    LABELS.repeat(1, 2, 1),
    LABELS.repeat(1, 3, 1),
    torch.tensor([0, 0, 1, 2]),
    torch.stack([ANGLES.cos(), ANGLES.sin()], 1),
)
QUERY = torch.tensor([1.0, 0.001])


def chosen(excluded_video=None, **options):
    prompts = POOL.choose(QUERY, excluded_video=excluded_video, **options)
    return [[exemplar.past[0].verb_id for exemplar in prompt] for prompt in prompts]


def test_relevance_trades_similarity_for_variety():
    assert chosen(prompts=1, count=2, relevance=1) == [[0, 1]]
    assert chosen(prompts=1, count=2, relevance=0.3) == [[0, 3]]


def test_prompts_share_no_exemplar_until_the_pool_runs_out():
    assert chosen(prompts=3, count=2, relevance=1) == [[0, 1], [2, 3], [0, 1]]


def test_a_video_never_draws_on_itself():
    assert chosen(prompts=1, count=3, relevance=1, excluded_video=0) == [[2, 3]]


def test_the_baselines():
    cut, wash = Action(0, 0), Action(1, 0)
    past = Past((cut, wash))
    assert Repeat(PROTOCOL, last=1)(past).futures == ((wash, wash, wash),) * 2
    assert Repeat(PROTOCOL, last=2)(past).futures == ((cut, wash, cut),) * 2
    retrieve = Retrieve(PROTOCOL, WORDING, POOL, embed=lambda texts: QUERY[None])
    assert retrieve(past).futures == ((cut,) * 3, (wash,) * 3)


@pytest.fixture(scope="module")
def llm():
    return LanguageModel(
        pin("model", "HuggingFaceTB/SmolLM2-135M", Store.from_environment()), "fp32"
    )


def test_greedy_answers_equal_those_of_transformers_whatever_they_are_batched_with(llm):
    prompts = ["One, two, three,", "The kettle is on, so the next thing that they do is"]
    answers = llm.complete(
        prompts, temperature=0, seed=0, max_tokens=6, is_finished=lambda _: False
    )
    for prompt, answer in zip(prompts, answers, strict=True):
        tokens = llm.network.generate(
            **llm.tokenizer(prompt, return_tensors="pt"), max_new_tokens=6, do_sample=False
        )
        assert prompt + answer == llm.tokenizer.decode(tokens[0])


def test_the_loss_is_on_the_answer_alone(llm):
    objective = LoRAObjective(LoRASettings(), llm, WORDING, POOL, ExemplarSettings())
    lessons = [objective.example(index, np.random.default_rng(0)) for index in (0, 3)]
    expected = []
    for tokens, answer_length in lessons:
        labels = torch.tensor([[-100] * (len(tokens) - answer_length) + tokens[-answer_length:]])
        expected.append(objective.network(input_ids=torch.tensor([tokens]), labels=labels).loss)
    torch.testing.assert_close(objective(lessons), torch.stack(expected).mean(), atol=1e-4, rtol=0)
    tokens, answer_length = lessons[0]
    assert (
        llm.tokenizer.decode(tokens[-answer_length:]) == " cut cup, cut cup, cut cup.<|endoftext|>"
    )
    assert "wash" not in llm.tokenizer.decode(tokens), "window 1 is from the same video"
