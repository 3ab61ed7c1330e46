"""An epoch of LoRA with egocast's defaults, against the transformers Trainer with its own."""

import numpy as np
import torch
import transformers

from benchmarks.speed import palm
from benchmarks.speed.inputs import PRECISION
from egocast.anticipation.llm import LanguageModel, import_peft
from egocast.anticipation.lora import LoRAObjective
from egocast.training.loop import fit


def rows(bench):
    transformers.logging.set_verbosity_error()
    count, spec, prompter = (
        bench.size(48, quick=8),
        palm.language_model(),
        palm.prompter(bench),
    )
    pool, peft = palm.pool(bench, "train", count), import_peft()
    settings = palm.JOB.lora.model_copy(update={"epochs": 1})
    objective = LoRAObjective(settings, LanguageModel(spec, PRECISION), prompter, pool)
    chances = np.random.default_rng(0).random((count, objective.num_chances))
    lessons = [
        {"input_ids": tokens, "labels": [-100] * (len(tokens) - answer) + tokens[-answer:]}
        for tokens, answer in map(objective.lesson, range(count), chances)
    ]
    del objective

    def ours(watch):
        llm, updates = LanguageModel(spec, PRECISION), []
        watch.restart()
        fit(
            lambda: LoRAObjective(settings, llm, prompter, pool),
            bench.folder,
            updates.append,
            recipe=settings,
            seed=0,
            precision=PRECISION,
        )
        return np.mean([each.curves["loss"] for each in updates if each.curves])

    def theirs(watch):
        folder = spec.model.fetch()
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        tokenizer.pad_token = tokenizer.eos_token
        watch.restart()
        config = peft.LoraConfig(
            task_type="CAUSAL_LM",
            target_modules="all-linear",
            r=settings.rank,
            lora_alpha=settings.alpha,
        )
        arguments = transformers.TrainingArguments(
            str(bench.folder / "trainer"),
            num_train_epochs=1,
            learning_rate=settings.learning_rate,
            disable_tqdm=True,
            dataloader_pin_memory=torch.cuda.is_available(),
        )
        trainer = transformers.Trainer(
            peft.get_peft_model(model, config),
            arguments,
            transformers.DataCollatorForSeq2Seq(tokenizer),
            lessons,
        )
        trainer.remove_callback(transformers.PrinterCallback)
        return trainer.train().training_loss

    def agree(own, other):
        assert own < 1.15 * other, f"mean losses of {own:.2f} and {other:.2f}"
        return f"mean loss {own:.2f} and {other:.2f}"

    yield from bench.race(
        f"A LoRA epoch of {count} windows",
        ours,
        {"the transformers Trainer with its defaults": theirs},
        agree=agree,
        required=1.5,
        aim=2,
        rounds=1,
    )
