"""A masked language model that can copy a neighbour's noun, and guesses the verb for that noun."""

from pathlib import Path

import torch
from torch import Tensor, nn

from egocast.core.actions import Labels
from egocast.recognition.action_lm import ActionLM, ActionLMSpec
from egocast.recognition.copying import Choice, CopyHead, Sources, embed, sure_beliefs
from egocast.recognition.dropout import Dropout
from egocast.recognition.recognitions import RANKED_ACTIONS, Recognitions
from egocast.recognition.transformer import Encoder
from egocast.storage.weights import save_network
from egocast.training.objective import Objective, pick
from egocast.training.videos import VideoBounds

# The other nouns hold too little probability to change a guess.
LIKELY_NOUNS = 64
# These shares of the training windows end early, and hide another action than the target.
CUT_SHARE = 0.05
ELSEWHERE_SHARE = 0.1
# How far a simulated recogniser's evidence for the true class stands above its noise.
CLARITY, CLARITY_SPREAD = 3.0, 0.45


class CopyLM(ActionLM):
    pairs: Tensor | None
    priors: Tensor
    """(verbs + nouns,) log-probabilities in training."""

    def __init__(self, spec: ActionLMSpec) -> None:
        super().__init__(spec)
        width, self.sizes = spec.settings.width, [spec.heads.num_verbs, spec.heads.num_nouns]
        pairs = torch.tensor(spec.heads.actions) if spec.heads.actions else None
        self.register_buffer("pairs", pairs, persistent=False)
        self.register_buffer("priors", torch.zeros(sum(self.sizes)))
        self.classes = nn.Parameter(0.5 * torch.randn(sum(self.sizes), width))
        self.echoes = nn.Parameter(0.5 * torch.randn(2 * spec.window, width))
        self.positions = nn.Parameter(0.5 * torch.randn(spec.window, width))
        self.dropout = Dropout(spec.settings.input_dropout)
        self.encoder = Encoder(spec.settings)
        self.head = CopyHead(width, width, *self.sizes)

    def forward(self, beliefs: Tensor, places: Tensor) -> tuple[Choice, Sources, Tensor]:
        """Read beliefs about verbs and nouns, and return what the head rates pairs by."""
        verbs, nouns = beliefs.split(self.sizes, -1)
        # Told which neighbours share its verb and its noun, it learns patterns that fit any class.
        echoes = torch.cat([verbs @ verbs.mT, nouns @ nouns.mT], -1)
        tokens = embed(
            (verbs, nouns), self.classes, self.spec.settings.noun_dropout * self.training
        )
        states, _ = self.encoder(self.dropout(tokens + echoes @ self.echoes + self.positions))
        sources, own = self.head.sources(states), states.take_along_dim(places[:, None, None], 1)
        return self.head.choose(own, sources, nouns.sum(-1).log()[:, None]), sources, nouns

    def rate(self, beliefs: Tensor, places: Tensor, candidates: Tensor) -> Tensor:
        return self.rate_pairs(self._by_part(beliefs), places, self._as_pairs(candidates))

    def prior(self, candidates: Tensor) -> Tensor:
        verbs, nouns = self._as_pairs(candidates).unbind(-1)
        return self.priors[verbs] + self.priors[self.sizes[0] + nouns]

    def rate_pairs(self, beliefs: Tensor, places: Tensor, pairs: Tensor) -> Tensor:
        choice, sources, source_nouns = self(beliefs, places)
        rated = self.head.rate(choice, sources, source_nouns, pairs[..., 1])
        return rated.gather(-1, pairs[..., :1])[..., 0].float()

    def recognize(self, beliefs: Tensor, places: Tensor) -> Recognitions:
        choice, sources, source_nouns = self(self._by_part(beliefs), places)
        nouns = choice.nouns(source_nouns)[:, 0]
        likely = nouns.topk(min(LIKELY_NOUNS, self.sizes[1])).indices
        pairs = self.head.rate(choice, sources, source_nouns, likely).exp()
        probabilities, best = pairs.flatten(1).topk(min(RANKED_ACTIONS, pairs[0].numel()))
        ranked = torch.stack([best % self.sizes[0], likely.gather(1, best // self.sizes[0])], -1)
        return Recognitions(*(each.cpu() for each in (pairs.sum(1), nouns, ranked, probabilities)))

    def _as_pairs(self, labels: Tensor) -> Tensor:
        return labels if self.pairs is None else self.pairs[labels[..., 0]]

    def _by_part(self, beliefs: Tensor) -> Tensor:
        """Turn beliefs about whole actions into beliefs about their verbs and nouns."""
        return beliefs if self.pairs is None else beliefs @ sure_beliefs(self.pairs, self.sizes)


class CopyLMObjective(Objective):
    """Some windows are blurred as a recogniser would blur them, to prepare for rescoring."""

    labels: Tensor

    def __init__(self, spec: ActionLMSpec, actions: Labels) -> None:
        super().__init__()
        self.spec, self.model, self.videos = spec, CopyLM(spec), VideoBounds(actions)
        self.register_buffer("labels", torch.tensor([each for video in actions for each in video]))
        self.model.priors = self.model.head.start_from(self.labels)
        self.num_examples, self.num_chances, self.is_replayable = len(self.labels), 5, True

    def forward(self, indices: Tensor, chances: Tensor) -> Tensor:
        window, target = self.spec.window, self.spec.target
        cut, ahead, elsewhere, place, blurred = chances.T
        later = window - 1 - target
        ahead = torch.where(cut < CUT_SHARE, pick(ahead, later), later)
        rows, is_real = self.videos(indices, size=window, position=target, ahead=ahead)
        places = torch.where(elsewhere < ELSEWHERE_SHARE, pick(place, window), target)
        hidden = torch.arange(window, device=rows.device) == places[:, None]

        labels = self.labels[rows]
        beliefs = sure_beliefs(labels, self.model.sizes)
        if share := self.spec.settings.blurred:
            beliefs = torch.where(blurred[:, None, None] < share, self._blur(beliefs), beliefs)
        truth = labels.take_along_dim(places[:, None, None], 1)
        rated = self.model.rate_pairs(beliefs * (is_real & ~hidden)[..., None], places, truth)
        return -torch.mean(rated * is_real.take_along_dim(places[:, None], 1))

    def save(self, folder: Path) -> None:
        save_network(self.model, self.spec, folder)

    def _blur(self, beliefs: Tensor) -> Tensor:
        """Return what would be believed, by Bayes' rule, on seeing the truth through noise."""
        parts, sizes = [], self.model.sizes
        for truth, prior in zip(
            beliefs.split(sizes, -1), self.model.priors.split(sizes), strict=True
        ):
            clarity = CLARITY * (CLARITY_SPREAD * torch.randn_like(truth[..., :1])).exp()
            seen = clarity * truth + torch.randn_like(truth)
            parts.append((clarity * seen + prior).softmax(-1))
        return torch.cat(parts, -1)
