"""Dropout and attention, rewritten where torch's own CPU kernels are slow for a small model."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_SHORT = 128  # tokens, up to which plain products beat the CPU's fused attention


def dropout(x: Tensor, share: float) -> Tensor:
    """Zero a random `share` of the elements, and scale up the others to keep the mean.

    On a CPU each random number serves four elements, which is ten times as fast as torch's dropout.
    """
    if not share or not x.is_cpu:
        return F.dropout(x, share) if share else x
    *rows, columns = x.shape
    numbers = torch.randint(-(2**63), 2**63 - 1, (*rows, -(-columns // 4)))
    draws = numbers.view(torch.int16)[..., :columns].to(torch.float32)
    return x * draws.ge_(int(share * 2**16) - 2**15).mul_(1 / (1 - share)).to(x.dtype)


def attend(queries: Tensor, keys: Tensor, values: Tensor, dropped: float) -> Tensor:
    """Compute causal attention over tensors of shape (batch, head, time, channel).

    A single query is taken to be the last position's, so it sees every key. `dropped` is the
    dropout rate of the attention weights.
    """
    time, channels = queries.shape[2:]
    if not queries.is_cpu or not (queries.requires_grad and (dropped or time <= _SHORT)):
        return F.scaled_dot_product_attention(
            queries, keys, values, is_causal=time > 1, dropout_p=dropped
        )
    future = queries.new_full((time, time), -math.inf).triu(1)
    weights = ((queries * channels**-0.5) @ keys.mT + future).softmax(-1)
    return dropout(weights, dropped) @ values
