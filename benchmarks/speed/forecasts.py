"""K=5 forecasts from the language model, against the transformers pipeline.

Both take the likeliest token that the taxonomy allows, so that their answers can be compared.
"""

from contextlib import suppress

import transformers

from benchmarks.speed import palm
from benchmarks.speed.inputs import DEVICE, PRECISION
from egocast.anticipation.completion import Decoding
from egocast.anticipation.generation import LocalCompleter
from egocast.anticipation.llm import LanguageModel


def piped(pipeline, grammar, prompt):
    start = len(pipeline.tokenizer(prompt).input_ids)
    walk = grammar.walk()

    def allowed(_, tokens):
        with suppress(StopIteration):
            return walk.send(int(tokens[-1]) if len(tokens) > start else None)

    (answer,) = pipeline(
        prompt,
        do_sample=False,
        max_new_tokens=grammar.most_tokens,
        prefix_allowed_tokens_fn=allowed,
        eos_token_id=grammar.full_stop,
        return_full_text=False,
    )
    return answer["generated_text"]


def rows(bench):
    transformers.logging.set_verbosity_error()
    spec, prompter = palm.language_model(), palm.prompter(bench)
    decoding = Decoding(prompter.wording, prompter.length, is_constrained=True, temperature=0)
    asked = palm.requests(bench, bench.size(4, quick=1))
    grammar = LocalCompleter(LanguageModel(spec, PRECISION), decoding).grammar

    def ours(watch):
        complete = LocalCompleter(LanguageModel(spec, PRECISION), decoding)
        complete(asked[0][:1])
        watch.restart()
        return [each.text for requests in asked for each in complete(requests)]

    def theirs(watch):
        pipeline = transformers.pipeline("text-generation", str(spec.model.fetch()), device=DEVICE)
        pipeline(asked[0][0].prompts[0], max_new_tokens=2)
        watch.restart()
        return [piped(pipeline, grammar, each.prompts[0]) for own in asked for each in own]

    def agree(own, other):
        """Rounding can turn a near tie, after which two answers are not comparable."""
        pairs = [[text.split(",") for text in pair] for pair in zip(own, other, strict=True)]
        same, alike = (sum(a[:count] == b[:count] for a, b in pairs) for count in (None, 1))
        said = f"of {len(pairs)} answers, {same} are the same and {alike} start alike"
        assert alike >= 0.75 * len(pairs), said
        return said

    yield from bench.race(
        f"K={len(asked[0])} futures from the language model, for {len(asked)} of EPIC's windows",
        ours,
        {"the transformers pipeline, a prompt at a time": theirs},
        agree=agree,
        required=5,
        aim=10,
        rounds=bench.size(2, quick=1),
    )
