import pytest

from egocast.anticipation.completion import Decoding, Request
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel, LocalLLM
from egocast.anticipation.palm import PALM
from egocast.anticipation.settings import ExemplarSettings
from egocast.core.errors import EgocastError
from tests.anticipation.conftest import POOL, PROMPTER, WINDOWS, WORDING

PASTS = WINDOWS.pasts()[:4]


def palm(llm, *, is_constrained=True, temperature=0.0, **exemplars):
    complete = LocalCompleter(llm, Decoding(WORDING, 3, is_constrained, temperature))

    def embed(pasts):
        return POOL.embeddings[[PASTS.index(past) for past in pasts]]

    return PALM(PROMPTER, POOL, embed, ExemplarSettings(**exemplars), complete, prompts=2, seed=0)


@pytest.fixture(scope="module")
def llm(smol):
    return LanguageModel(LocalLLM(model=smol), "fp32")


def test_free_greedy_answers_equal_those_of_transformers(llm):
    prompts = ["One, two, three and", "The kettle is on, so the next thing that they do is"]
    answers = LocalCompleter(llm, Decoding(WORDING, 3, False, 0))(
        [Request([each], 0) for each in prompts]
    )
    for prompt, answer in zip(prompts, answers, strict=True):
        tokens = llm.network.generate(
            **llm.tokenizer(prompt, return_tensors="pt"), max_new_tokens=24, do_sample=False
        )
        assert answer.text
        assert llm.tokenizer.decode(tokens[0]).startswith(prompt + answer.text)


@pytest.mark.parametrize("temperature", [0, 1])
def test_answers_are_the_same_at_any_batch_size_and_in_any_order(llm, temperature):
    forecaster = palm(llm, temperature=temperature, count=1, strategy="random")
    assert [each.futures.tolist() for each in forecaster(PASTS[::-1], 3)[::-1]] == [
        each.futures.tolist() for each in (*forecaster(PASTS[:1], 3), *forecaster(PASTS[1:], 3))
    ]


def test_a_random_model_needs_repairs_unless_it_is_constrained(tiny):
    llm = LanguageModel(LocalLLM(model=tiny), "fp32")
    constrained = palm(llm, temperature=5)(PASTS, 4)
    assert {forecast.repaired for forecast in constrained} == {0}
    actions = {
        tuple(action)
        for forecast in constrained
        for future in forecast.futures
        for action in future
    }
    assert ({verb for verb, _ in actions}, {noun for _, noun in actions}) == (
        {0, 1, 2, 3},
        {0, 1, 2},
    )
    assert {forecast.repaired for forecast in palm(llm, is_constrained=False)(PASTS, 2)} == {2}


@pytest.mark.parametrize("strategy", ["mmr", "similar", "random"])
def test_each_prompt_has_other_exemplars(tiny, strategy):
    first, second = palm(LanguageModel(LocalLLM(model=tiny), "fp32"), strategy=strategy).requests(
        PASTS[0], 2
    )
    shown = [part for request in (first, second) for part in request.prompts[0].split("\n\n")[1:-1]]
    assert len(set(shown)) == 4


def test_a_prompt_that_is_too_long_loses_exemplars_but_never_its_query(tiny):
    def forecast(context):
        return palm(LanguageModel(LocalLLM(model=tiny, context=context), "fp32"))(PASTS[:1], 5)[0]

    assert (forecast(400).shortened, forecast(70).shortened) == (0, 2)
    with pytest.raises(EgocastError, match="With no exemplar"):
        forecast(30)
