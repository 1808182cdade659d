"""The training loop, with its log and its checkpoints."""

import math
import time
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch

from bpe_fast.arrays import Int64s
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from gpt import compiling, processes
from gpt.checkpoint import load_checkpoint, save_checkpoint
from gpt.device import clock, peak_flops
from gpt.memory import explaining_a_lack_of_memory, keeping_freed_memory
from gpt.model import GPT
from gpt.settings import Recipe
from gpt.trainer import Trainer
from gpt.windows import Windows, cut_windows

_WARM_UP_STEPS = 3  # which compile and allocate, and so get a log entry of their own
_FEWEST_ENTRIES = 12
_MOST_STEPS_AN_ENTRY = 100


class Entry(TypedDict):
    """A row of the training log. The loss and the speeds cover the steps since the row before.

    Attributes:
        step: The number of steps done.
        loss: The mean training loss, in nats a token.
        validation: What `validate` returned, or None if `train` was not given it.
        tokens_seen: The number of tokens scored so far.
        bytes_seen: The bytes of text in those tokens, or None if the windows lack `token_lengths`.
        seconds: The time that all the steps so far have taken.
        tokens_per_second: The speed of training.
        flop_utilisation: The rate of floating-point operations, as a share of the device's rate in
            a large matrix product.
    """

    step: int
    loss: float
    validation: float | None
    tokens_seen: int
    bytes_seen: int | None
    seconds: float
    tokens_per_second: float
    flop_utilisation: float


def train(
    model: GPT,
    windows: Windows,
    recipe: Recipe,
    *,
    seed: int = 0,
    checkpoint: StrPath | None = None,
    checkpoint_seconds: float = 60,
    compiled: bool | None = None,
    validate: Callable[[], float] | None = None,
    on_step: Callable[[int], object] = lambda step: None,
) -> list[Entry]:
    """Train a model in place, on the device that it is on.

    Args:
        model: The model to train.
        windows: The training text, and where its windows start.
        recipe: The number of steps, the batch size and the learning rates. If the text is read more
            than once, weight decay is added as `Recipe.for_epochs` says.
        seed: The seed of the order of the windows, and of dropout.
        checkpoint: A file in which to save progress. If it exists, training resumes from it.
        checkpoint_seconds: The least time between checkpoints. Each is written at the first log
            entry after that time.
        compiled: Whether to use `torch.compile`. By default it is used if the run is long enough to
            gain by it.
        validate: A function that is called at each log entry, and gives the entry's `validation`.
        on_step: A function that is called after each step, with the number of steps done.

    Returns:
        The log, as a list of dictionaries with the keys `step`, `loss` (in nats a token),
        `validation`, `tokens_seen`, `bytes_seen`, `seconds`, `tokens_per_second` and
        `flop_utilisation`. It has an entry at least every 100 steps, and one for the last step.

    Raises:
        FloatingPointError: If the loss stops being finite.
        MemoryError: If a batch does not fit in the device's memory.

    Example:
        >>> import gpt
        >>> import numpy as np
        >>> windows = gpt.Windows.covering(np.tile([0, 1, 2, 3], 100), context=8)
        >>> model = gpt.GPT(gpt.Shape(layers=1, heads=2, width=16), vocab_size=4, context=8)
        >>> log = gpt.train(model, windows, gpt.Recipe(steps=5, batch_size=4))
        >>> log[-1]["step"], log[-1]["loss"] < log[0]["loss"]
        (5, True)
    """
    recipe = recipe.for_epochs(windows.epochs(recipe))
    scored = windows.scored(recipe.batch_size, model.context)
    step_flops = model.shape.flops_per_token(model.vocab_size, model.context) * int(scored.sum())
    is_chosen = compiled is not None
    if compiled is None:
        n_tokens = recipe.steps * scored.size // processes.count()
        compiled = compiling.is_worthwhile(model.shape, recipe.steps, n_tokens, model.device)
    if compiled and (tool := compiling.missing_tool(model.device)):
        raise InputError(f"compiling needs {tool}: provide that, or turn compiling off")
    with explaining_a_lack_of_memory(recipe), keeping_freed_memory():
        trainer = Trainer(model, recipe, scored, compiled)
        identity = _identity(windows, seed) if checkpoint else {}  # it reads all the tokens
        log: list[Entry] = []
        if checkpoint and Path(checkpoint).exists():
            log, was_compiled = load_checkpoint(checkpoint, trainer, identity)
            if not is_chosen:  # go on as before, since compiled code rounds otherwise
                trainer.compiled = was_compiled and not compiling.missing_tool(model.device)
        done, saved_at = log[-1]["step"] if log else 0, time.monotonic()
        batches = islice(windows.batches(recipe.batch_size, model.context, seed), done, None)
        for stop in _logged_steps(recipe.steps, after=done):
            # Seeded anew at each entry, dropout needs no state in a checkpoint.
            torch.manual_seed(hash((seed, done, processes.rank())))
            began, losses, n_bytes = clock(model.device), [], 0.0
            for step in range(done, stop):
                batch = cut_windows(windows.tokens, next(batches), model.context + 1)
                losses.append(trainer.step(batch, step))
                n_bytes += _bytes_of(windows, batch[:, 1:][scored])
                on_step(step + 1)
            loss = _checked(processes.add_up(torch.stack(losses).mean()).item(), stop)
            seconds, n_tokens = clock(model.device) - began, len(losses) * int(scored.sum())
            peak = peak_flops(model.device, trainer.dtype) * processes.count()
            before: Any = log[-1] if log else {"tokens_seen": 0, "bytes_seen": 0, "seconds": 0}
            entry = Entry(
                step=stop,
                loss=loss,
                validation=validate() if validate else None,
                tokens_seen=before["tokens_seen"] + n_tokens,
                bytes_seen=None if math.isnan(n_bytes) else before["bytes_seen"] + round(n_bytes),
                seconds=before["seconds"] + seconds,
                tokens_per_second=n_tokens / seconds,
                flop_utilisation=step_flops * len(losses) / seconds / peak,
            )
            log.append(entry)
            done, is_due = stop, time.monotonic() - saved_at >= checkpoint_seconds
            if checkpoint and is_due and processes.rank() == 0:
                save_checkpoint(checkpoint, trainer, identity, log)
                saved_at = time.monotonic()
    model.zero_grad()
    return log


def _logged_steps(steps: int, after: int) -> list[int]:
    """Return, in order, the steps later than `after` at which a run of `steps` steps is logged.

    They are the third step, and evenly spaced ones that are at most 100 apart and end with the
    last. There are at least twelve of those if the run has so many steps.
    """
    count = max(_FEWEST_ENTRIES, math.ceil(steps / _MOST_STEPS_AN_ENTRY))
    logged = {min(_WARM_UP_STEPS, steps), *(steps * n // count for n in range(1, count + 1))}
    return sorted(step for step in logged if step > after)


def _bytes_of(windows: Windows, ids: Int64s) -> float:
    """Return the bytes of text that the ids stand for, or NaN if their lengths are not known."""
    return math.nan if windows.token_lengths is None else float(windows.token_lengths[ids].sum())


def _identity(windows: Windows, seed: int) -> dict[str, Any]:
    """Return the seed and checksums of the windows, by which a checkpoint is matched to its run."""
    sums = [zlib.crc32(np.ascontiguousarray(a).data) for a in (windows.tokens, windows.starts)]
    return {"seed": seed, "windows": [*sums, windows.mean_length]}


def _checked(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise FloatingPointError(
            f"the loss is {loss} by step {step}: lower the learning rates (the recipe's matrix_lr, "
            "embedding_lr and head_lr, or a study's rate_factors)"
        )
    return loss
