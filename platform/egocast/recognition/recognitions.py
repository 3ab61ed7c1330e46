"""What a recogniser says of a run of segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from egocast.core.actions import Action
from egocast.recognition.heads import Heads

RANKED_ACTIONS = 100
SEGMENTS_PER_BATCH = 1024


@dataclass(frozen=True)
class Recognitions:
    verbs: Tensor
    """(segments, verbs) probabilities."""
    nouns: Tensor
    """(segments, nouns) probabilities."""
    ranked: Tensor
    """(segments, ranks, 2) verb and noun ids. The answer is first, even if it is less probable."""
    probabilities: Tensor
    """(segments, ranks), of the ranked actions."""
    attention: Tensor | None = None
    """(segments, heads, modalities, window): where MTCN's summary tokens looked."""

    @classmethod
    def from_scores(
        cls, heads: Heads, scores: Tensor, answers: Tensor | None = None
    ) -> "Recognitions":
        """Rank the actions by their scores, behind the (segments, heads) `answers` if given."""
        batches = [heads.best(batch, RANKED_ACTIONS) for batch in scores.split(SEGMENTS_PER_BATCH)]
        labels, log_probabilities = map(torch.cat, zip(*batches, strict=True))
        if answers is not None:
            is_answer = (labels == answers[:, None]).all(-1)
            others = is_answer.argsort(dim=1, stable=True)[:, :-1]
            labels = torch.cat([answers[:, None], labels.take_along_dim(others[..., None], 1)], 1)
            own = heads.log_probability(scores, answers)[:, None]
            log_probabilities = torch.cat([own, log_probabilities.gather(1, others)], 1)
        return cls(*heads.marginals(scores), heads.decode(labels), log_probabilities.exp())

    @classmethod
    def join(cls, parts: Sequence["Recognitions"]) -> "Recognitions":
        tensors = [part.tensors() for part in parts]
        return cls(**{name: torch.cat([own[name] for own in tensors]) for name in tensors[0]})

    def __getitem__(self, rows: slice | Tensor) -> "Recognitions":
        return Recognitions(**{name: tensor[rows] for name, tensor in self.tensors().items()})

    def reweighed(self, scores: Tensor) -> "Recognitions":
        """Share the ranked actions' probability out again, by (segments, ranks) logits."""
        shares = scores.softmax(1) * self.probabilities.sum(1, keepdim=True)
        verbs, nouns = (
            own.scatter_add(1, ids, shares - self.probabilities).clamp(min=0)
            for own, ids in zip((self.verbs, self.nouns), self.ranked.unbind(-1), strict=True)
        )
        shares, order = shares.sort(dim=1, descending=True, stable=True)
        return Recognitions(verbs, nouns, self.ranked.take_along_dim(order[..., None], 1), shares)

    @property
    def beliefs(self) -> Tensor:
        """(segments, verbs + nouns) whole percentages. Rounding hides how they were batched."""
        verbs, nouns, _ = self.ranking_scores()
        return (100 * torch.cat([verbs, nouns], 1)).round().to(torch.uint8)

    @property
    def actions(self) -> list[Action]:
        return [Action(*pair) for pair in self.ranked[:, 0].tolist()]

    @property
    def scores(self) -> list[float]:
        """The probability of each answer."""
        return [round(score, 4) for score in self.probabilities[:, 0].tolist()]

    def ranking_scores(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return verb, noun and ranked-action scores in which the answer's is the highest."""
        verb_ids, noun_ids = self.ranked[:, 0].T
        return (
            _promote(self.verbs, verb_ids),
            _promote(self.nouns, noun_ids),
            _promote(self.probabilities, torch.zeros_like(verb_ids)),
        )

    def tensors(self) -> dict[str, Tensor]:
        return {
            name: tensor.contiguous() for name, tensor in vars(self).items() if tensor is not None
        }

    def save(self, folder: Path) -> None:
        save_file(self.tensors(), folder / "recognitions.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Recognitions":
        return cls(**load_file(folder / "recognitions.safetensors"))


def _promote(scores: Tensor, columns: Tensor) -> Tensor:
    best_other = scores.scatter(1, columns[:, None], 0).amax(1, keepdim=True)
    return scores.scatter_reduce(1, columns[:, None], best_other * 1.001, "amax")
