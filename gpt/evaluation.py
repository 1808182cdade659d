"""Held-out loss, in float32."""

from collections.abc import Callable

import numpy as np
import torch

from gpt.model import GPT
from gpt.windows import Array, cut_windows

# Activations and logits held at once: on a CPU what fits its cache, on a GPU what keeps it busy.
_NUMBERS_AT_ONCE = {"cpu": 1 << 22, "cuda": 1 << 28}


@torch.inference_mode()
def window_losses(
    model: GPT,
    tokens: Array,
    starts: Array,
    length: int,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Array:
    """`[window, k]` is the loss in nats of `tokens[starts[window] + k + 1]`; k < `length`."""
    model.eval()
    numbers_a_window = length * (model.vocab_size + 4 * model.shape.width)
    batch_size = max(_NUMBERS_AT_ONCE[model.device.type] // numbers_a_window, 1)
    losses = np.empty((len(starts), length), np.float32)
    for first in range(0, len(starts), batch_size):
        batch = cut_windows(tokens, starts[first : first + batch_size], length + 1, model.device)
        losses[first : first + batch_size] = model.losses(batch).cpu().numpy()
        on_progress(len(batch) / len(starts))
    return losses


def token_losses(
    model: GPT, tokens: Array, on_progress: Callable[[float], object] = lambda share: None
) -> Array:
    """The loss in nats of each of `tokens[1:]`, scored once. Windows overlap by half, so that past
    the first window every token is predicted from at least half a context.

    `on_progress` is given each further share of the work as it is done.
    """
    n_targets = len(tokens) - 1
    if n_targets < 1:
        return np.zeros(0, np.float32)
    length = min(model.context, n_targets)
    last_start = n_targets - length
    starts = np.append(np.arange(0, last_start, max(length // 2, 1)), last_start)
    already_scored = np.append(0, length - np.diff(starts))
    is_new = np.arange(length) >= already_scored[:, None]
    return window_losses(model, tokens, starts, length, on_progress)[is_new]
