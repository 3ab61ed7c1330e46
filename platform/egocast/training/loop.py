"""The training loop, alone in a process or as one worker of a process group."""

import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from egocast.core.compute import current_device, quick_fp32
from egocast.core.errors import EgocastError
from egocast.core.progress import Report, Update, ignore
from egocast.core.settings import Precision
from egocast.training.checkpoints import Checkpoint, Checkpoints, generator
from egocast.training.engines import Engine, start_engine
from egocast.training.group import place_in_group
from egocast.training.objective import Objective
from egocast.training.recipe import Recipe, Strategy

MOST_CURVE_POINTS = 200
# To agree that a checkpoint is due, workers have to wait for each other and for their GPUs.
STEPS_BETWEEN_LOOKS = 25


def fit(
    make_objective: Callable[[], Objective],
    folder: Path,
    report: Report,
    *,
    recipe: Recipe,
    seed: int,
    precision: Precision,
    strategy: Strategy = "ddp",
    checkpoints: Checkpoints | None = None,
) -> None:
    """Train an objective and save it. Each batch is shared out, so any number of workers agree."""
    rank, workers = place_in_group()
    report = report if rank == 0 else ignore
    most_parts = math.ceil(recipe.batch_size / workers)
    recipe = recipe.model_copy(update={"accumulation": min(recipe.accumulation, most_parts)})
    torch.manual_seed(seed)
    objective = make_objective().to(current_device()).train()
    steps, parts = recipe.steps(objective.num_examples), workers * recipe.accumulation
    per_epoch = math.ceil(objective.num_examples / recipe.batch_size)
    per_point = math.ceil(steps / MOST_CURVE_POINTS)
    batches = _shuffled_batches(objective.num_examples, recipe.batch_size, seed)

    with start_engine(objective, recipe, strategy, precision) as engine, quick_fp32():
        torch.manual_seed(seed + 1 + rank)  # Workers start alike, but each drops its own units.
        report(Update(total=steps))
        state = _resume(checkpoints.load(), engine, report) if checkpoints else Checkpoint()
        for step, batch in itertools.islice(enumerate(batches, start=1), state.step, steps):
            rate = recipe.learning_rate * recipe.rate_factor(step - 1, steps=steps)
            rng = np.random.default_rng((seed, step))
            chances = torch.from_numpy(rng.random((len(batch), objective.num_chances), np.float32))
            for part in range(rank, parts, workers):
                weight = len(batch[part::parts]) * workers / len(batch)
                # A worker with no share of a short batch still has to join the gradient exchange.
                share = slice(part, None, parts) if weight else slice(1)
                examples, is_last = (batch[share], chances[share]), part + workers >= parts
                state.losses.append(engine.learn(examples, weight, rate, is_last=is_last))

            state.step = step
            if step % per_point == 0 or step == steps:
                report(_add_point(state, rate, recipe))
            looks = any(step % every == 0 for every in (per_epoch, per_point, STEPS_BETWEEN_LOOKS))
            if checkpoints and looks and checkpoints.is_due(ends_epoch=step % per_epoch == 0):
                checkpoints.save(state, engine.state())

        with engine.whole_weights():
            if rank == 0:
                objective.save(folder)
    report(Update(note=objective.note()))


def _resume(saved: Checkpoint, engine: Engine, report: Report) -> Checkpoint:
    if not saved.step or not engine.restore(saved.engines):
        return Checkpoint()
    rank, workers = place_in_group()
    is_same_device = len(saved.generators[0]) == len(generator().get_state())
    if len(saved.generators) == workers and is_same_device:
        generator().set_state(saved.generators[rank])
    for step, curves in saved.points:
        report(Update(step=step, curves=curves))
    reported = saved.points[-1][0] if saved.points else 0
    report(Update(advance=reported, event=f"Continuing from the checkpoint at step {saved.step}."))
    losses = [loss.to(current_device()) for loss in saved.losses]
    return Checkpoint(saved.step, saved.points, losses)


def _add_point(state: Checkpoint, rate: float, recipe: Recipe) -> Update:
    loss = torch.stack(state.losses).mean().item()
    if not math.isfinite(loss):
        raise EgocastError(
            f"The loss became {loss} by step {state.step}; "
            f"try a learning_rate below {recipe.learning_rate}."
        )
    advance = state.step - (state.points[-1][0] if state.points else 0)
    curves = {"loss": loss, "learning_rate": rate}
    state.points.append((state.step, curves))
    state.losses.clear()
    return Update(advance=advance, step=state.step, curves=curves)


def _shuffled_batches(num_examples: int, batch_size: int, seed: int) -> Iterator[Tensor]:
    rng = np.random.default_rng(seed)
    while True:
        yield from torch.from_numpy(rng.permutation(num_examples)).split(batch_size)
