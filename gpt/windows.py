"""Training batches: windows onto one long array of ids, which may be memory-mapped."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Array = NDArray[Any]


def cut_windows(tokens: Array, starts: Array, length: int, device: torch.device) -> torch.Tensor:
    """A row of `length` ids from each start."""
    windows = np.lib.stride_tricks.sliding_window_view(tokens, length)[starts]
    return torch.from_numpy(windows.astype(np.int64)).to(device, non_blocking=True)


@dataclass(frozen=True)
class Windows:
    """`starts[turn, tiling]` is one way to cover the text with windows. Epochs take the turns in
    order, each with a tiling by chance and its windows shuffled. `Windows` with as many tilings and
    windows make the same choices from one seed."""

    tokens: Array
    starts: Array

    def batches(self, batch_size: int, context: int, seed: int) -> Iterator[Array]:
        """The starts of each batch's windows, without end. A window has `context + 1` ids."""
        last_start = len(self.tokens) - context - 1
        if last_start < 0 or not self.starts.size:
            raise ValueError("the training text is shorter than the model's context")
        random = np.random.default_rng(seed)
        waiting = np.zeros(0, np.int64)
        turns = cycle(self.starts)
        while True:
            while len(waiting) < batch_size:
                tilings = next(turns)
                epoch = random.permutation(tilings[random.integers(len(tilings))])
                waiting = np.concatenate([waiting, np.minimum(epoch, last_start)])
            yield waiting[:batch_size]
            waiting = waiting[batch_size:]
