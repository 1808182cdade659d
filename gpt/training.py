"""The training loop."""

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch.optim.lr_scheduler import LambdaLR

from gpt.device import synchronize, training_dtype
from gpt.model import GPT
from gpt.muon import Muon
from gpt.settings import Recipe
from gpt.windows import Array, Windows, cut_windows


class Step(NamedTuple):
    number: int  # from 1
    starts: Array  # of the batch's windows
    loss: float  # the mean in nats a token, before the update
    seconds: float


def train(model: GPT, windows: Windows, recipe: Recipe, seed: int = 0) -> Iterator[Step]:
    """Train the model where it is, yielding after each step, when the caller may evaluate it."""
    dtype = training_dtype(model.device)
    optimizers = _optimizers(model, recipe, dtype)
    schedules = [LambdaLR(optimizer, partial(rate_factor, recipe)) for optimizer in optimizers]
    batches = windows.batches(recipe.batch_size, model.context, seed)
    torch.manual_seed(seed)  # for dropout
    for number, starts in zip(range(1, recipe.steps + 1), batches, strict=False):
        began = time.perf_counter()
        model.train()
        batch = cut_windows(windows.tokens, starts, model.context + 1, model.device)
        with torch.autocast(model.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            loss = model.losses(batch).mean()
        loss.backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        model.zero_grad()
        synchronize(model.device)
        if not math.isfinite(loss.item()):
            raise ValueError(
                f"the loss is {loss.item()} at step {number}: lower the learning rates"
            )
        yield Step(number, starts, loss.item(), time.perf_counter() - began)


def rate_factor(recipe: Recipe, steps_done: int) -> float:
    """The learning rates rise, hold, and fall in a line."""
    rising = (steps_done + 1) / max(recipe.warmup * recipe.steps, 1)
    falling = (recipe.steps - steps_done) / max(recipe.decay * recipe.steps, 1)
    return min(rising, 1.0, falling)


def _optimizers(model: GPT, recipe: Recipe, dtype: torch.dtype) -> list[torch.optim.Optimizer]:
    ends = [
        {"params": model.embedding.parameters(), "lr": recipe.embedding_lr, "weight_decay": 0.0},
        {"params": model.head.parameters(), "lr": recipe.head_lr},
    ]
    return [
        Muon(model.blocks.parameters(), recipe.matrix_lr, recipe.weight_decay, dtype),
        torch.optim.AdamW(ends, betas=(0.8, 0.95), weight_decay=recipe.weight_decay, fused=True),
    ]
