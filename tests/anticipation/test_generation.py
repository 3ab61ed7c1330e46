from contextlib import suppress

import pytest
import torch
import transformers

from egocast.anticipation.completion import Decoding, Request
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.palm import PALM
from egocast.anticipation.settings import ExemplarSettings
from egocast.anticipation.specs import LocalLLM
from egocast.core.errors import EgocastError
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin
from tests.anticipation.conftest import POOL, PROMPTER, WINDOWS, WORDING

PASTS = WINDOWS.pasts()[:4]
SIZES = {
    "vocab_size": 49152,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "initializer_range": 0.3,
}


def palm(llm, *, is_constrained=True, temperature=0.0, **exemplars):
    complete = LocalCompleter(llm, Decoding(WORDING, 3, is_constrained, temperature))

    def embed(pasts):
        return POOL.embeddings[[PASTS.index(past) for past in pasts]]

    return PALM(PROMPTER, POOL, embed, ExemplarSettings(**exemplars), complete, prompts=2, seed=0)


def test_free_greedy_answers_equal_those_of_transformers(smol):
    prompts = ["One, two, three and", 8 * "The kettle is on. " + "So the next thing they do is"]
    llm = LanguageModel(LocalLLM(model=smol), "fp32")
    answers = LocalCompleter(llm, Decoding(WORDING, 3, False, 0))(
        [Request([each], 0) for each in prompts]
    )
    plain = transformers.AutoModelForCausalLM.from_pretrained(smol.fetch(), dtype=torch.float32)
    for prompt, answer in zip(prompts, answers, strict=True):
        inputs = llm.tokenizer(prompt, return_tensors="pt")
        length = len(llm.continuation(answer.text))
        tokens = plain.generate(**inputs, max_new_tokens=length, do_sample=False)
        assert llm.tokenizer.decode(tokens[0]) == prompt + answer.text


@pytest.mark.parametrize(
    "config",
    [
        transformers.Qwen3Config(**SIZES, head_dim=16),
        transformers.MistralConfig(**SIZES, sliding_window=6),
        transformers.GPT2Config(**SIZES),
        transformers.BloomConfig(**SIZES),
    ],
    ids=lambda config: config.model_type,
)
def test_constrained_answers_equal_those_of_reading_each_whole_text_again(smol, tmp_path, config):
    torch.manual_seed(0)
    plain = transformers.AutoModelForCausalLM.from_config(config).eval()
    plain.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(smol.fetch()).save_pretrained(tmp_path)
    model = pin("model", str(tmp_path), Store.from_environment())
    llm, prompts = LanguageModel(LocalLLM(model=model), "fp32"), ["Go:", 30 * "cut cup, " + "then"]
    complete = LocalCompleter(llm, Decoding(WORDING, 6, True, 0))

    def read_again(prompt):
        tokens, walk, answer = llm.tokenize(prompt), complete.grammar.walk(), []
        with suppress(StopIteration), torch.no_grad():
            while allowed := walk.send(answer[-1] if answer else None):
                logits = plain(torch.tensor([tokens + answer]), logits_to_keep=1).logits[0, -1]
                answer.append(allowed[logits[allowed].argmax()])
        return llm.tokenizer.decode(answer)

    answers = complete([Request([each], 0) for each in (*prompts, prompts[0])])
    first, second = map(read_again, prompts)
    assert [each.text for each in answers] == [first, second, first]


def test_answers_in_bf16_are_the_same_in_any_batch_and_order(tiny):
    llm = LanguageModel(LocalLLM(model=tiny), "bf16")
    forecaster, shapes = palm(llm, temperature=1, count=1, strategy="random"), []
    llm.network.register_forward_hook(lambda *call: shapes.append(call[-1].logits.shape))
    assert [each.futures.tolist() for each in forecaster(PASTS[::-1], 3)[::-1]] == [
        each.futures.tolist() for each in (*forecaster(PASTS[:1], 3), *forecaster(PASTS[1:], 3))
    ]
    assert max(rows for rows, *_ in shapes) == 3  # So no rounding can depend on another past.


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
    llm = LanguageModel(LocalLLM(model=tiny), "fp32")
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
