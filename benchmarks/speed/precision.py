"""What bf16 costs in accuracy where `precision=auto` chooses it, against the same in fp32."""

from functools import partial

import numpy as np
import torch

from benchmarks.speed import palm
from benchmarks.speed.inputs import epic, hits, job, learn, simulated_split
from egocast.anticipation.llm import LanguageModel
from egocast.core.compute import quick_fp32

MOST_POINTS_LOST = 0.2


def agree(own, exact):
    lost = 100 * (np.mean(exact) - np.mean(own))
    said = f"top-1 {np.mean(own):.2%} and {np.mean(exact):.2%} of {len(own):,}"
    assert lost <= MOST_POINTS_LOST, said
    return said


def race(bench, work, side):
    ours, rivals = partial(side, "bf16"), {"egocast in fp32": partial(side, "fp32")}
    return bench.race(work, ours, rivals, agree=agree, required=None, rounds=1)


def rows(bench):
    splits, every = epic(bench).splits, bench.size(2, quick=40)
    train, val = (
        simulated_split(bench, own, seed=seed, width=1024, clips=1)
        for seed, own in enumerate((splits["train"][::every], splits["val"][::every]))
    )
    sizes = {"width": 512, "heads": 8, "layers": 4, "shared_layers": True, "feedforward": 2048}
    recipe = {"max_steps": bench.size(200, quick=8), "batch_size": 32, "learning_rate": 4e-4}
    model = learn(job("mtcn", mtcn=sizes | recipe).mtcn, train, bench.folder)
    yield from race(
        bench,
        "MTCN of the paper's size names simulated actions, in bf16",
        lambda precision, _: hits(model, val, precision=precision),
    )

    spec, prompter = palm.language_model(), palm.prompter(bench)
    windows = palm.pool(bench, "val", bench.size(250, quick=4)).windows

    @torch.inference_mode()
    def guess_tokens(precision, watch):
        llm, guessed = LanguageModel(spec, precision), []
        watch.restart()
        for past, future in map(windows.__getitem__, range(len(windows))):
            answer = llm.continuation(prompter.answer(future))
            inputs = llm.pad([llm.tokenize(prompter.prompts([], past)[0]) + answer[:-1]])
            with quick_fp32():
                (logits,) = llm.network(**inputs, logits_to_keep=len(answer)).logits
            guessed += (logits.argmax(1).cpu() == torch.tensor(answer)).tolist()
        return guessed

    yield from race(
        bench, "The language model guesses a future's next token, in bf16", guess_tokens
    )
