"""The training loop, alone in a process or as one worker of a process group."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from egocast.core.compute import autocast, current_device
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update
from egocast.core.settings import Precision
from egocast.training.recipe import Recipe

Example = TypeVar("Example")
MOST_CURVE_POINTS = 200


class Objective(nn.Module, ABC, Generic[Example]):
    """A model together with its training examples and its loss."""

    num_examples: int

    @abstractmethod
    def example(self, index: int, rng: np.random.Generator) -> Example:
        """Return one example, drawing any random choice from `rng`."""

    @abstractmethod
    def forward(self, examples: Sequence[Example]) -> Tensor:
        """Return the mean of the examples' losses."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...


def fit(
    make_objective: Callable[[], Objective[Any]],
    folder: Path,
    report: Report,
    *,
    recipe: Recipe,
    seed: int,
    precision: Precision,
) -> None:
    """Train an objective and save it. Each batch is shared out, so any number of workers agree."""
    grouped = distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if grouped else (0, 1)
    torch.manual_seed(seed)
    objective = make_objective().to(current_device()).train()
    model = nn.parallel.DistributedDataParallel(objective) if workers > 1 else objective
    torch.manual_seed(seed + 1 + rank)  # Workers start alike, but each drops out its own units.

    parameters = [parameter for parameter in objective.parameters() if parameter.requires_grad]
    steps = recipe.steps(objective.num_examples)
    optimizer = _optimizer(parameters, recipe)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, partial(recipe.rate_factor, steps=steps)
    )
    batches = _shuffled_batches(objective.num_examples, recipe.batch_size, seed)
    losses: list[Tensor] = []
    if rank == 0:
        report(Update(total=steps))

    for step, batch in enumerate(itertools.islice(batches, steps), start=1):
        share = batch[rank::workers]
        # A worker with no share of a short batch still has to join the gradient exchange.
        examples = [
            objective.example(index, np.random.default_rng((seed, step, index)))
            for index in share or batch[:1]
        ]
        with autocast(precision):
            loss = model(examples)
        (loss * len(share) * workers / len(batch)).backward()
        if recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm)
        optimizer.step()
        optimizer.zero_grad()

        losses.append(loss.detach())
        if len(losses) >= steps / MOST_CURVE_POINTS or step == steps:
            mean_loss = torch.stack(losses).mean().item()
            if not math.isfinite(mean_loss):
                raise EgocastError(
                    f"The loss became {mean_loss} by step {step}; "
                    f"try a learning_rate below {recipe.learning_rate}."
                )
            if rank == 0:
                curves = {"loss": mean_loss, "learning_rate": float(schedule.get_last_lr()[0])}
                report(Update(advance=len(losses), step=step, curves=curves))
            losses.clear()
        schedule.step()

    if rank == 0:
        objective.save(folder)


def _shuffled_batches(num_examples: int, batch_size: int, seed: int) -> Iterator[list[int]]:
    rng = np.random.default_rng(seed)
    while True:
        order = rng.permutation(num_examples).tolist()
        yield from (order[at : at + batch_size] for at in range(0, num_examples, batch_size))


def _optimizer(parameters: list[nn.Parameter], recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    match recipe.optimizer:
        case "adamw":
            return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
        case "adam":
            return torch.optim.Adam(parameters, rate, weight_decay=decay, fused=True)
        case "sgd":
            return torch.optim.SGD(
                parameters, rate, momentum=0.9, nesterov=True, weight_decay=decay, fused=True
            )
