"""Compute the losses and gradients of the head, the layer that turns hidden states into logits.

With a large vocabulary the logits take most of a step's memory and much of its time. So they are
made, used and dropped one block of rows at a time, always in the same memory.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor, nn

_LOGITS_AT_ONCE_ON_A_CPU = 1 << 22  # which stay in its cache
_LOGITS_AT_ONCE_ON_A_GPU = 1 << 28  # which keep it busy
_FEWEST_ROWS = 240  # since each block reads and writes all of the head's gradient
_ALIGNMENT = 64  # tokens: the fast matrix products need rows that start at round addresses


class Head:
    """A copy of a model's head in the precision of the work, padded to a round number of tokens.

    In the code, `by_x` is the gradient of the loss with respect to `x`.

    Args:
        layer: The model's own head, in float32.
        dtype: The precision of the matrix products, which the hidden states must have too.
        most_rows: The most hidden states that any call will be given.
    """

    def __init__(self, layer: nn.Linear, dtype: torch.dtype, most_rows: int) -> None:
        self._layer, self._vocab_size = layer, layer.out_features
        padded = math.ceil(self._vocab_size / _ALIGNMENT) * _ALIGNMENT
        at_once = _LOGITS_AT_ONCE_ON_A_CPU if layer.weight.is_cpu else _LOGITS_AT_ONCE_ON_A_GPU
        n_blocks = math.ceil(most_rows / max(at_once // padded, _FEWEST_ROWS)) or 1
        self._matrix = layer.weight.new_zeros(padded, layer.in_features, dtype=dtype)
        self._logits = self._matrix.new_empty(math.ceil(most_rows / n_blocks) or 1, padded)
        self._row_numbers = torch.arange(len(self._logits), device=self._logits.device)

    @torch.no_grad()
    def refresh(self) -> None:
        """Copy the model's present weights."""
        self._matrix[: self._vocab_size] = self._layer.weight

    @torch.no_grad()
    def losses(self, hidden: Tensor, targets: Tensor) -> Tensor:
        """Return the loss in nats of each target, from hidden states of shape (tokens, width)."""
        losses = hidden.new_empty(len(hidden), dtype=torch.float32)
        for rows, logits in self._blocks(hidden):
            wide = self._float32_logits[: len(logits)].copy_(logits)  # or the losses are biased
            losses[rows] = -torch.log_softmax(wide, 1, out=wide)[self._places(targets[rows])]
        return losses

    @torch.no_grad()
    def backward(self, hidden: Tensor, targets: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
        """Add the gradient of `scale` times the summed loss to that of the model's head.

        Returns:
            The summed loss in nats, and the gradient with respect to `hidden`.
        """
        weight, bias, real = self._layer.weight, self._layer.bias, slice(self._vocab_size)
        assert weight.grad is not None
        by_hidden, scaled = torch.empty_like(hidden), hidden * scale
        chances = hidden.new_empty(len(hidden))  # that the model gives to the targets
        for rows, logits in self._blocks(hidden):
            by_logits, places = torch.softmax(logits, 1, out=logits), self._places(targets[rows])
            chances[rows] = by_logits[places]
            by_logits[places] = chances[rows] - 1
            torch.mm(by_logits, self._matrix, out=by_hidden[rows])
            self._by_matrix.addmm_(by_logits.T, scaled[rows], beta=1 if rows.start else 0)
            if bias is not None and bias.grad is not None:
                bias.grad += by_logits.sum(0)[real].float() * scale
        weight.grad += self._by_matrix[real]
        kind = torch.finfo(chances.dtype)  # a chance that underflowed must not make the loss inf
        loss = -chances.float().clamp(min=max(kind.tiny * kind.eps, 1e-37)).log().sum()
        return loss, by_hidden.mul_(scale)

    @cached_property
    def _by_matrix(self) -> Tensor:
        return torch.zeros_like(self._matrix)

    @cached_property
    def _float32_logits(self) -> Tensor:
        return self._logits.float()

    def _places(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the index of each row's target. A CPU's `gather` would copy all the logits."""
        return self._row_numbers[: len(targets)], targets

    def _blocks(self, hidden: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Yield each block's rows and their logits, which the next block overwrites."""
        for first in range(0, len(hidden), len(self._logits)):
            rows = slice(first, first + len(self._logits))
            logits = torch.mm(hidden[rows], self._matrix.T, out=self._logits[: len(hidden[rows])])
            if self._layer.bias is not None:
                logits[:, : self._vocab_size] += self._layer.bias.to(logits.dtype)
            logits[:, self._vocab_size :].fill_(-math.inf)
            yield rows, logits
