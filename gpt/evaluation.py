"""Compute a model's loss on held-out tokens."""

from collections.abc import Callable

import numpy as np
import torch

from bpe_fast.arrays import Bools, Float32s, Int64s, Integers
from bpe_fast.errors import InputError
from gpt.model import GPT
from gpt.windows import cut_windows, on_device
from gpt.working_copy import WorkingCopy

# Activations held at once: on a CPU what fits its cache, on a GPU what keeps it busy.
_NUMBERS_AT_ONCE_ON_A_CPU = 1 << 20
_NUMBERS_AT_ONCE_ON_A_GPU = 1 << 27


@torch.inference_mode()
def window_losses(
    model: GPT,
    tokens: Integers,
    starts: Int64s,
    scored: Bools,
    on_progress: Callable[[float], object] = lambda share: None,
    dtype: torch.dtype = torch.float32,
) -> Float32s:
    """Return the loss in nats of chosen tokens in windows of a text, window by window.

    Args:
        model: The model, which is put in evaluation mode.
        tokens: The ids of the text.
        starts: The position in `tokens` at which each window starts.
        scored: A mask of shape (windows, length). Where `scored[w, k]` is set, the token at
            `starts[w] + k + 1` is scored, given the window's tokens before it.
        on_progress: Called after each batch with that batch's share of the work.
        dtype: The precision to compute in.

    Returns:
        A flat array with a loss for each set entry of `scored`, in row-major order.
    """
    model.eval()
    device, length = model.device, scored.shape[1]
    at_once = _NUMBERS_AT_ONCE_ON_A_CPU if device.type == "cpu" else _NUMBERS_AT_ONCE_ON_A_GPU
    batch_size = max(at_once // (4 * model.shape.width * length), 1)
    working = WorkingCopy(model, dtype, min(batch_size, len(starts)) * length)
    losses, done = torch.empty(int(scored.sum()), device=device), 0
    for first in range(0, len(starts), batch_size):
        batch = slice(first, first + batch_size)
        windows = on_device(cut_windows(tokens, starts[batch], length + 1), device)
        wanted = on_device(np.flatnonzero(scored[batch]), device)
        hidden = working.model.body(working.embed(windows[:, :-1])).flatten(0, 1)[wanted]
        targets = windows[:, 1:].flatten()[wanted]
        losses[done : done + len(wanted)] = working.head.losses(hidden, targets)
        done += len(wanted)
        on_progress(len(windows) / len(starts))
    return losses.cpu().numpy()


def token_losses(
    model: GPT,
    tokens: Integers,
    context: int | None = None,
    on_progress: Callable[[float], object] = lambda share: None,
    dtype: torch.dtype = torch.float32,
) -> Float32s:
    """Return the model's loss on every token of a text but the first.

    Each token is scored once. The text is read in windows that overlap by half, so that past the
    first window every token is predicted from at least half a context.

    Args:
        model: The model, which is put in evaluation mode.
        tokens: The ids of the text, as a one-dimensional array. Several texts of one length may be
            the rows of a two-dimensional one, which is faster than a call for each.
        context: The length of a window in tokens, if it is to be less than the model's context.
        on_progress: Called after each batch with that batch's share of the work.
        dtype: The precision to compute in. Half precision is faster where the hardware has it. It
            moves a single token's loss by a few hundredths of a nat, and their mean hardly at all.

    Returns:
        The negative log-probability, in nats, of each of `tokens[..., 1:]`.

    Example:
        >>> import gpt
        >>> import numpy as np
        >>> model = gpt.GPT(gpt.Shape(layers=1, heads=2, width=16), vocab_size=4, context=8)
        >>> losses = gpt.token_losses(model, np.array([0, 1, 2, 3]))
        >>> [round(nats, 3) for nats in losses.tolist()]  # an untrained model has log(4)
        [1.386, 1.386, 1.386]
    """
    if context is not None and context < 0:
        raise InputError(f"the context must be at least 1 token, not {context}")
    tokens = np.asarray(tokens)
    *n_texts, n_tokens = tokens.shape
    n_targets = max(n_tokens - 1, 0)
    if not n_targets:
        return np.zeros((*n_texts, 0), np.float32)
    length = min(context or model.context, model.context, n_targets)
    last_start = n_targets - length
    starts = np.append(np.arange(0, last_start, max(length // 2, 1)), last_start)
    already_scored = np.append(0, length - np.diff(starts))
    is_new = np.arange(length) >= already_scored[:, None]
    texts = np.arange(0, tokens.size, n_tokens)[:, None]
    starts, is_new = (texts + starts).ravel(), np.tile(is_new, (len(texts), 1))
    losses = window_losses(model, tokens.reshape(-1), starts, is_new, on_progress, dtype)
    return losses.reshape(*n_texts, n_targets)
