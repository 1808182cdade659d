"""The Muon optimizer: momentum, with each matrix's update made nearly orthogonal.

`torch.optim.Muon` always iterates in bfloat16, which most CPUs only emulate, and one matrix at a
time. This one takes the precision as an argument, and stacks matrices of the same shape.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpt.graphs import Lanes

# Each quintic is the nearest to 1 over what the one before it leaves, from [0.02, 1.02] at first
# (the method of Amsel et al., "The Polar Express"). Together they take that range to 1 ± 0.11.
_QUINTICS = ((7.5738, -20.8914, 14.7576), (3.1843, -2.3021, 0.4596), (2.2175, -1.5522, 0.3838))


def orthogonalize(matrices: Tensor) -> Tensor:
    """Return the matrices with their singular values brought near 1, by Newton-Schulz iteration.

    The input and the result have the shape (matrices, rows, columns).
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    gram = matrices @ matrices.mT
    # Scaled so, no singular value is above 1 and few are tiny, which saves two rounds of five.
    scales = gram.abs().sum(2, keepdim=True).clamp(min=1e-30).rsqrt()
    x, gram = matrices * scales, gram * scales * scales.mT
    for number, (a, b, c) in enumerate(_QUINTICS):
        gram = x @ x.mT if number else gram
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """Updates matrices by their orthogonalised Nesterov momentum, with decoupled weight decay.

    `dtype` is the precision in which the updates are orthogonalised.
    """

    # So `GradScaler` sets `found_inf` on the device, and does not wait to read it.
    _step_supports_amp_scaling = True

    def __init__(
        self,
        matrices: Sequence[Tensor],
        dtype: torch.dtype,
        lr: float,
        momentum: float,
        weight_decay: float,
    ) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for matrix in matrices:
            by_shape.setdefault(matrix.shape, []).append(matrix)
        groups = [{"params": stack} for stack in by_shape.values()]
        super().__init__(groups, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self._dtype, self._lanes = dtype, Lanes(matrices[0].device, len(groups))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        self._lanes.run([partial(self._update, group) for group in self.param_groups])

    def _update(self, group: dict[str, Any]) -> None:
        """Update one stack of matrices of the same shape."""
        matrices, rate, intake = group["params"], group["lr"], 1 - group["momentum"]
        gradients = torch.stack([matrix.grad for matrix in matrices])
        if (found_inf := getattr(self, "found_inf", None)) is not None:
            is_taken = found_inf == 0  # a step in which float16 overflowed must change nothing
            gradients, rate, intake = (
                gradients.where(is_taken, 0),
                rate * is_taken,
                intake * is_taken,
            )
        state = self.state[matrices[0]]
        if not state:
            state["momentum"] = torch.zeros_like(gradients)
        state["momentum"].lerp_(gradients, intake)
        nesterov = gradients.lerp_(state["momentum"], group["momentum"])
        updates = gradients.copy_(orthogonalize(nesterov.to(self._dtype)))
        rows, columns = matrices[0].shape
        updates *= rate * max(1, rows / columns) ** 0.5
        torch._foreach_mul_(matrices, 1 - rate * group["weight_decay"])
        torch._foreach_sub_(matrices, updates.unbind())
