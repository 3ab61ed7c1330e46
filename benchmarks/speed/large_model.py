"""Tunes a model of Llama 2 7B's shape in 8-bit with `palm-ego4d`'s recipe, and forecasts with it.

The weights are random. With --quick the model is tiny, and needs no GPU.
"""

import torch
import transformers

from benchmarks.speed import palm
from benchmarks.speed.harness import UnavailableError
from benchmarks.speed.inputs import DEVICE, PRECISION, job
from benchmarks.speed.table import Budget
from egocast.anticipation.completion import Decoding
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.lora import LoRAObjective
from egocast.anticipation.specs import LocalLLM
from egocast.core.progress import ignore
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin
from egocast.training.loop import fit

TINY = {
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}


def write_model(bench, folder):
    """`LlamaConfig`'s defaults are 7B's, though the vocabulary here is the default model's."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(palm.language_model().model.fetch())
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), **bench.size({}, quick=TINY))
    with DEVICE:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return pin("model", str(folder), Store(bench.folder / "home"))


def rows(bench):
    if DEVICE.type != "cuda" and not bench.quick:
        raise UnavailableError("it needs a GPU")
    spec = LocalLLM(model=write_model(bench, bench.folder / "model"), quantization="8bit")
    settings = job("palm-ego4d", lora={"max_steps": bench.size(8, quick=1)}).lora
    prompter, pool = palm.prompter(bench), palm.pool(bench, "train", 256)
    adapter = bench.folder / "adapter"

    def tune(watch):
        llm = LanguageModel(spec, PRECISION)
        watch.restart()
        options = {"recipe": settings, "seed": 0, "precision": PRECISION}
        fit(lambda: LoRAObjective(settings, llm, prompter, pool), adapter, ignore, **options)

    def forecast(watch):
        decoding = Decoding(prompter.wording, prompter.length, True, palm.JOB.llm.temperature)
        complete = LocalCompleter(LanguageModel(spec, PRECISION, adapter), decoding)
        (requests,) = palm.requests(bench, 1)
        watch.restart()
        assert all(each.text.count(",") == prompter.length - 1 for each in complete(requests))

    size = bench.size("7B", quick="tiny")
    steps = f"{settings.max_steps} LoRA steps of {settings.batch_size} windows"
    yield Budget(f"{steps}, with a {size} model in 8-bit", bench.measure(tune)[0])
    yield Budget("A forecast of K=5 with it", bench.measure(forecast)[0])
