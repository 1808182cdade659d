"""Make training batches of windows, which are short runs of one long array of token ids."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import torch

from bpe_fast.arrays import Bools, Float64s, Int64s, Integers
from bpe_fast.errors import InputError
from gpt.settings import Recipe

SHIFTS = 8  # tilings, so that epochs cut the text in different places


def cut_windows(tokens: Integers | Bools, starts: Int64s, length: int) -> Int64s:
    """Return `tokens[start : start + length]` for each start, as the rows of one array."""
    return np.lib.stride_tricks.sliding_window_view(tokens, length)[starts].astype(np.int64)


def on_device(array: Int64s, device: torch.device) -> torch.Tensor:
    """Return an array as a tensor on the device.

    A copy to a GPU goes through pinned memory, so that it does not wait for the work queued there.
    """
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@dataclass(frozen=True)
class Windows:
    """A training text, and the positions at which its training windows start.

    `Windows.covering` makes the usual one. A tiling is a set of windows that covers the text once.
    Each epoch takes one tiling at random, and shuffles its windows. Tilings are grouped into turns,
    which the epochs take in order, so that `tokens` can hold several encodings of one text. Two
    `Windows` with equally many tilings and windows make the same choices from one seed.

    Attributes:
        tokens: The ids of the whole text, in one array, which may be memory-mapped.
        starts: Positions in `tokens`, in an array of shape (turns, tilings, windows).
        token_lengths: The number of bytes that each id stands for. It is used only for the log.
        mean_length: The number of ids that a window adds to the loss on average, if that is to be
            less than the model's context.

    Example:
        >>> import gpt
        >>> import numpy as np
        >>> windows = gpt.Windows(np.arange(13), starts=np.array([[[0, 4, 8]]]))
        >>> sorted(next(windows.batches(batch_size=3, context=4, seed=0)).tolist())
        [0, 4, 8]
    """

    tokens: Integers
    starts: Int64s
    token_lengths: Integers | Float64s | None = None
    mean_length: float | None = None

    @classmethod
    def covering(
        cls, tokens: Integers, context: int, token_lengths: Integers | Float64s | None = None
    ) -> "Windows":
        """Cover a text with windows, so that each epoch predicts every id but the first.

        Args:
            tokens: The ids of the whole text.
            context: The model's context, in tokens.
            token_lengths: The number of bytes that each id stands for, if the log is to count
                bytes.

        Returns:
            Windows with one turn of eight tilings, each shifted by an eighth of the context.

        Example:
            >>> import gpt
            >>> import numpy as np
            >>> gpt.Windows.covering(np.arange(25), context=8).starts[0, :2].tolist()
            [[0, 8, 16, 24], [0, 7, 15, 23]]
        """
        shifts = np.arange(SHIFTS)[:, None] * context // SHIFTS
        starts = np.arange(0, len(tokens) + context - 1, context) - shifts
        return cls(tokens, np.maximum(starts, 0)[None], token_lengths)

    def epochs(self, recipe: Recipe) -> float:
        """Return how many times training would read the text.

        Args:
            recipe: The source of the number of steps and the batch size.

        Returns:
            The windows that training takes, divided by the windows in a tiling.

        Example:
            >>> import gpt
            >>> import numpy as np
            >>> windows = gpt.Windows.covering(np.arange(25), context=8)
            >>> windows.epochs(gpt.Recipe(steps=5, batch_size=2))
            2.5
        """
        return recipe.steps * recipe.batch_size / max(self.starts.shape[2], 1)

    def batches(self, batch_size: int, context: int, seed: int) -> Iterator[Int64s]:
        """Choose the windows of each batch, epoch after epoch, without end.

        A window has `context + 1` ids, since its last input needs a target. A window that would run
        past the end of the text is moved back.

        Args:
            batch_size: The number of windows in a batch.
            context: The model's context, in tokens.
            seed: The seed of the choice of tilings and of the order of their windows.

        Yields:
            The position in `tokens` at which each window of a batch starts.

        Example:
            >>> import gpt
            >>> import numpy as np
            >>> windows = gpt.Windows.covering(np.arange(100), context=8)
            >>> next(windows.batches(batch_size=4, context=8, seed=0)).shape
            (4,)
        """
        last_start = len(self.tokens) - context - 1
        if last_start < 0 or not self.starts.size:
            raise InputError("the training text is shorter than the model's context")
        if seed < 0:
            raise InputError(f"the seed of a training run must be 0 or more, not {seed}")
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

    def scored(self, batch_size: int, context: int) -> Bools:
        """Return which targets of a batch count in the loss.

        All of them count unless `mean_length` is set. Then the rows stop at lengths spread evenly
        up to the context, so that their mean is `mean_length` and yet every position is trained.

        Args:
            batch_size: The number of windows in a batch.
            context: The model's context, in tokens.

        Returns:
            A mask of shape (batch_size, context).

        Example:
            >>> from dataclasses import replace
            >>> import gpt
            >>> import numpy as np
            >>> windows = replace(gpt.Windows.covering(np.arange(100), context=8), mean_length=6)
            >>> windows.scored(batch_size=3, context=8).sum(axis=1).tolist()
            [8, 6, 4]
        """
        mean = self.mean_length or context
        spread = min(context - mean, mean - 1) * (batch_size > 1)
        ends = np.cumsum(np.linspace(mean + spread, mean - spread, batch_size)).round()
        return np.arange(context) < np.diff(ends, prepend=0)[:, None]
