"""PALM's default language model, and its prompts for EPIC-KITCHENS-100."""

from dataclasses import replace
from functools import partial

from benchmarks.speed.inputs import epic, job
from egocast.anticipation.baselines import bags_of_labels
from egocast.anticipation.exemplars import ExemplarPool, TrainingWindows
from egocast.anticipation.palm import PALM
from egocast.anticipation.prompts import Prompter
from egocast.anticipation.specs import LocalLLM
from egocast.anticipation.wording import Wording
from egocast.storage.artifacts import Store
from egocast.storage.pretrained import pin

JOB = job("forecast")


def language_model():
    return LocalLLM(model=pin("model", JOB.llm.model, Store.from_environment()))


def prompter(bench):
    return Prompter(Wording(epic(bench).taxonomy), JOB.llm.prompt, JOB.forecast.length)


def pool(bench, split, count):
    """Return evenly spaced windows. Bags of labels stand in for their sentence embeddings."""
    windows = TrainingWindows.cut(
        [each.actions for each in epic(bench).splits[split]],
        [],
        observed=JOB.forecast.observed,
        length=JOB.forecast.length,
        most=count,
    )
    return ExemplarPool(windows, bags_of_labels(epic(bench).taxonomy, windows.pasts()))


def requests(bench, count):
    """Return the K requests of each of `count` validation windows."""
    futures, embed = JOB.forecast.futures, partial(bags_of_labels, epic(bench).taxonomy)
    asker = PALM(
        prompter(bench), pool(bench, "train", 2000), embed, JOB.exemplars, None, futures, 0
    )
    pasts = pool(bench, "val", count).windows.pasts()
    return [asker.requests(replace(past, training_video=None), futures) for past in pasts]
