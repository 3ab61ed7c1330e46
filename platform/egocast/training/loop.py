"""The training loop, alone in a process or as one worker of a process group."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from egocast.core.compute import current_device
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision
from egocast.training.engines import start_engine
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe, Strategy

MOST_CURVE_POINTS = 200


def fit(
    make_objective: Callable[[], Objective],
    folder: Path,
    report: Report,
    *,
    recipe: Recipe,
    seed: int,
    precision: Precision,
    strategy: Strategy = "ddp",
) -> None:
    """Train an objective and save it. Each batch is shared out, so any number of workers agree."""
    grouped = distributed.is_initialized()
    rank, workers = (distributed.get_rank(), distributed.get_world_size()) if grouped else (0, 1)
    report = report if rank == 0 else ignore
    most_parts = math.ceil(recipe.batch_size / workers)
    recipe = recipe.model_copy(update={"accumulation": min(recipe.accumulation, most_parts)})
    torch.manual_seed(seed)
    objective = make_objective().to(current_device()).train()
    steps, parts = recipe.steps(objective.num_examples), workers * recipe.accumulation
    batches = _shuffled_batches(objective.num_examples, recipe.batch_size, seed)
    losses: list[Tensor] = []
    reported = 0

    with start_engine(objective, recipe, strategy, precision) as engine:
        torch.manual_seed(seed + 1 + rank)  # Workers start alike, but each drops its own units.
        report(Update(total=steps))
        for step, batch in enumerate(itertools.islice(batches, steps), start=1):
            rate = recipe.learning_rate * recipe.rate_factor(step - 1, steps=steps)
            rng = np.random.default_rng((seed, step))
            chances = torch.from_numpy(rng.random((len(batch), objective.num_chances), np.float32))
            for part in range(rank, parts, workers):
                weight = len(batch[part::parts]) * workers / len(batch)
                # A worker with no share of a short batch still has to join the gradient exchange.
                share = slice(part, None, parts) if weight else slice(1)
                examples = (batch[share], chances[share])
                losses.append(engine.learn(examples, weight, rate, is_last=part + workers >= parts))

            if step - reported >= steps / MOST_CURVE_POINTS or step == steps:
                loss = torch.stack(losses).mean().item()
                if not math.isfinite(loss):
                    raise EgocastError(
                        f"The loss became {loss} by step {step}; "
                        f"try a learning_rate below {recipe.learning_rate}."
                    )
                report(
                    Update(
                        advance=step - reported,
                        step=step,
                        curves={"loss": loss, "learning_rate": rate},
                    )
                )
                losses, reported = [], step

        with engine.whole_weights():
            if rank == 0:
                objective.save(folder)
    report(Update(note=objective.note()))


def _shuffled_batches(num_examples: int, batch_size: int, seed: int) -> Iterator[Tensor]:
    rng = np.random.default_rng(seed)
    while True:
        yield from torch.from_numpy(rng.permutation(num_examples)).split(batch_size)
