"""The paper's beam rescoring, with its language model, of a simulated recogniser's scores."""

import torch
from torch.nn.functional import one_hot

from benchmarks.speed.inputs import DEVICE, HEADS, PRECISION, epic, first_segments, job
from benchmarks.speed.plain import PlainMaskedLM
from egocast.recognition.action_lm import ActionLMSpec
from egocast.recognition.paper_lms import MaskedLM
from egocast.recognition.rescoring import rescore

# Noise and a lead for the true class that give about the paper's top-1 accuracy of 49%.
NOISE, LEAD = 2.5, 8.5


def plain_beams(scores, count):
    """Return the best (count, window, 2) sequences of (window, classes) scores, and their sums."""
    sequences, totals = torch.zeros(1, 0, 2, dtype=torch.long), torch.zeros(1)
    for verbs, nouns in zip(*scores.split(HEADS.sizes, -1), strict=True):
        values, pairs = (verbs[:, None] + nouns).flatten().topk(count)
        totals, kept = (totals[:, None] + values).flatten().topk(count)
        actions = torch.stack(torch.unravel_index(pairs[kept % count], HEADS.sizes), -1)
        sequences = torch.cat([sequences[kept // count], actions[:, None]], 1)
    return sequences, totals


def plain_likelihood(model, sequences):
    """Mask each place of each sequence, and take them all as one batch."""
    count, window, _ = sequences.shape
    masked, places = sequences.repeat_interleave(window, 0), torch.arange(window).repeat(count)
    masked[torch.arange(len(masked)), places] = torch.tensor(HEADS.sizes)
    scores = HEADS.normalize(model(masked.to(DEVICE), places.to(DEVICE))).cpu()
    return HEADS.log_probability(scores, sequences.flatten(0, 1)).view(count, window).sum(1)


def rows(bench):
    paper = job("mtcn-epic100")
    window, target, weight = paper.mtcn.window, paper.mtcn.target, paper.rescoring.language_weight
    count = bench.size(128, quick=32)
    (recording,) = first_segments(epic(bench).splits["val"][:1], count + window - 1)
    torch.manual_seed(0)
    truth = zip(torch.tensor(recording.actions).T, HEADS.sizes, strict=True)
    leads = LEAD * torch.cat([one_hot(own, size) for own, size in truth], 1)
    scores = HEADS.normalize(leads + NOISE * torch.randn_like(leads))
    contexts = torch.arange(len(scores)).unfold(0, window, 1)
    spec = ActionLMSpec(settings=paper.action_lm, heads=HEADS, window=window, target=target)
    model = MaskedLM(spec).to(DEVICE).eval()
    plain = PlainMaskedLM(model).to(DEVICE).eval()

    def ours(watch):
        found = rescore(model, scores, contexts, paper.rescoring, PRECISION)
        best = (weight * found.language + (1 - weight) * found.mtcn).argmax(1)
        return found.labels[torch.arange(len(best)), best]

    @torch.inference_mode()
    def theirs(watch):
        answers = []
        for context in contexts:
            sequences, totals = plain_beams(scores[context], paper.rescoring.beams)
            fused = weight * plain_likelihood(plain, sequences) + (1 - weight) * totals
            answers.append(sequences[fused.argmax(), target])
        return torch.stack(answers)

    def agree(own, other):
        same = (own == other).all(1).sum().item()
        assert same >= 0.98 * len(own), f"{same} of {len(own)} answers are the same"
        return f"{same} of {len(own)} answers the same"

    yield from bench.race(
        f"Beam rescoring of {len(contexts)} windows, K=10",
        ours,
        {"a window's masked sequences in one fp32 batch": theirs},
        agree=agree,
        required=4 if PRECISION == "bf16" else 2,
        rounds=2,
    )
