"""Tunes a model of Llama-2-7B's shape, with random weights, by LoRA in 8-bit, and forecasts.

It needs a GPU with 24 GB, and 14 GB of disk.

    python benchmarks/large_llm.py [FOLDER_OR_NAME_OF_A_TOKENIZER]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers

from egocast.anticipation.completion import Decoding
from egocast.anticipation.exemplars import ExemplarPool, TrainingWindows
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel, LocalLLM
from egocast.anticipation.lora import LoRAObjective
from egocast.anticipation.palm import PALM
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.settings import ExemplarSettings, LoRASettings
from egocast.anticipation.wording import Wording
from egocast.core.actions import Taxonomy
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin
from egocast.training.loop import fit

STEPS = 12
wording = Wording(Taxonomy(("take", "put", "wash", "cut"), ("cup", "pan", "knife", "onion")))
videos = np.random.default_rng(0).integers(4, size=(4, 60, 2)).tolist()
windows = TrainingWindows.cut(videos, [], observed=8, length=20)
pool = ExemplarPool(windows, torch.nn.functional.normalize(torch.randn(len(windows), 8)))
prompter = Prompter(wording, "actions", length=20)
settings = LoRASettings(
    max_steps=STEPS, batch_size=8, accumulation=1, exemplars=4, gradient_checkpointing=True
)

with tempfile.TemporaryDirectory() as scratch:
    base, adapter = Path(scratch, "base"), Path(scratch, "adapter")
    name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.save_pretrained(base)
    with torch.device("cuda"):
        config = transformers.LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=4096)
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(
            base
        )
    torch.cuda.reset_peak_memory_stats()
    llm, points = (
        LocalLLM(model=pin("model", str(base), Store.from_environment()), quantization="8bit"),
        [],
    )

    fit(
        lambda: LoRAObjective(settings, LanguageModel(llm, "bf16"), prompter, pool),
        adapter,
        lambda update: (
            points.append((time.perf_counter(), update.curves["loss"])) if update.curves else None
        ),
        recipe=settings,
        seed=0,
        precision="bf16",
    )
    seconds = (points[-1][0] - points[1][0]) / (STEPS - 2)
    print(f"A step of 8 prompts takes {seconds:.2f} s.")
    print(f"The loss went from {points[0][1]:.2f} to {points[-1][1]:.2f}.")
    print(f"The most memory in use was {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB.")

    complete = LocalCompleter(LanguageModel(llm, "bf16", adapter), Decoding(wording, 20, True, 0.5))
    palm = PALM(
        prompter, pool, lambda _: pool.embeddings[:1], ExemplarSettings(count=4), complete, 5, 0
    )
    started = time.perf_counter()
    (samples,) = palm(windows.pasts()[:1], 5)
    seconds = time.perf_counter() - started
    print(f"A forecast of {samples.futures.shape[:2]} actions takes {seconds:.1f} s.")
