"""Runs a job with three seeds, and prints each metric's mean with a 95% interval.

The interval comes from resampling whole videos. With --against, the figures are what the job
gains over the same job with that one setting.

    python benchmarks/accuracy.py forecast dataset.kind=epic100 dataset.path=FOLDER past=labels
"""

import argparse
import json

import numpy as np

import egocast
from egocast.api.checking import plan_job
from egocast.evaluation.metrics import future_distances, verb_shares
from egocast.evaluation.tables import PARTS
from egocast.planning.observation import choose_questions
from egocast.stages.forecasting import load_forecasts

RESAMPLES = 1000


def recognitions(plan, result):
    scores, job = np.load(result.outputs["scores"]), plan.job
    whole = slice(job.mtcn.target, job.mtcn.target + 1 - job.mtcn.window or None)
    rows = whole if job.goal == "action-lm" else slice(None)
    truths = [each.actions[rows] for each in plan.data.evaluated]
    videos = np.repeat(range(len(truths)), list(map(len, truths)))
    truth = [action for video in truths for action in video]
    answers = {"": scores["ranked"][:, 0]}
    if job.goal == "action-lm":
        answers["apart "] = np.stack([scores["verbs"].argmax(1), scores["nouns"].argmax(1)], 1)
    for name, pairs in answers.items():
        hits = pairs == truth
        for part, own in zip(PARTS, (*hits.T, hits.all(1)), strict=True):
            yield f"{name}{part} top-1", mean_of(own, videos)


def forecasts(plan):
    (answers,) = load_forecasts(plan["forecasts"])[0].values()
    asked = [(each, question) for each in choose_questions(plan) for question in each.questions]
    videos = np.array([each.number for each, _ in asked])
    labels = [recording.actions for recording in plan.data.evaluated]
    truths = [[labels[each.number][at] for at in question.future] for each, question in asked]
    if plan.job.goal == "future-verbs":
        verbs = len(plan.data.dataset.taxonomy.verbs)
        scores = answers if answers.ndim == 2 else verb_shares(answers, verbs)
        happens = np.concatenate([verb_shares([truth], verbs) for truth in truths]) > 0
        yield "mAP", lambda weights: mean_precision(scores, happens, weights[videos])
        return
    for part in PARTS:
        distances = future_distances(answers, truths, part)
        yield f"{part} distance", mean_of(distances.min(1), videos)
    yield "first action distance", mean_of(distances[:, 0], videos)


def mean_of(values, videos):
    return lambda weights: np.average(values, weights=weights[videos])


def mean_precision(scores, happens, weights):
    """Average precision with weighted rows, over the verbs that happen among them."""
    ahead, hits = scores[None] >= scores[:, None], happens * weights[:, None]
    retrieved = np.einsum("ijv,j->iv", ahead, weights).clip(1)
    precisions = (hits * np.einsum("ijv,jv->iv", ahead, hits) / retrieved).sum(0)
    return (precisions / hits.sum(0).clip(1))[hits.any(0)].mean()


def measure(job, settings, seeds, inline):
    """Return each metric's value, and then its resampled values, as a mean over the seeds."""
    values = {}
    for seed in seeds:
        result = egocast.run(job, [*settings, f"seed={seed}"], inline=inline, quiet=True)
        plan = plan_job(job, [*settings, f"seed={seed}"])
        count = len(plan.data.evaluated)
        drawn = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
        metrics = forecasts(plan) if "forecasts" in plan else recognitions(plan, result)
        for name, metric in metrics:
            values.setdefault(name, []).append([metric(each) for each in (np.ones(count), *drawn)])
        print(
            f"seed {seed}:", json.dumps({s.name: s.seconds for s in result.stages if not s.reused})
        )
    return {name: np.mean(each, 0) for name, each in values.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--against", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--inline", action="store_true")
    given = parser.parse_args()
    options = (range(given.seeds), given.inline)
    measured = measure(given.job, given.settings, *options)
    if given.against:
        others = measure(given.job, [*given.settings, given.against], *options)
        measured = {name: values - others[name] for name, values in measured.items()}
    for name, (value, *resampled) in measured.items():
        low, high = np.quantile(resampled, [0.025, 0.975])
        print(f"{name:<22} {value:.4f}  ({low:.4f} to {high:.4f})")
