"""Windows that show every tokenizer's model the same stretches of text.

Windows start on a grid of byte positions, and hold as many tokens as cover `context_bytes` on
average. With one seed, all runs on a corpus therefore read the same passages in the same order.
"""

from collections.abc import Sequence

import numpy as np

import gpt
from bpe_fast import TokenArrays
from experiments.measures import source_bytes, text_lengths
from gpt.windows import Array

_SHIFTS = 8  # of the grid, so that epochs cut the text in different places
_CHUNK = 1 << 22  # tokens whose byte positions are held at once


def bytes_per_token(arrays: TokenArrays, split: str) -> float:
    tokens, documents = arrays.split(split)
    return source_bytes(arrays, split) / (len(tokens) - len(documents))


def context_tokens(arrays: TokenArrays, windows: gpt.Windows, context_bytes: int) -> int:
    """For the windows of the training split."""
    n_tokens = len(windows.tokens) / len(windows.starts) - len(arrays.split("train")[1])
    return max(round(context_bytes * n_tokens / source_bytes(arrays, "train")), 1)


def windows_by_bytes(
    arrays: TokenArrays, split: str, context_bytes: int, encodings: Sequence[Array] = ()
) -> gpt.Windows:
    """`encodings` are other tokens for the same split, to be taken in turn, one each epoch."""
    encodings, lengths = encodings or [arrays.split(split)[0]], text_lengths(arrays)
    n_windows = max(source_bytes(arrays, split) // context_bytes, 1)
    grid = np.arange(n_windows * _SHIFTS) * context_bytes // _SHIFTS
    firsts = np.cumsum([0, *map(len, encodings)])[:-1, None]
    starts = firsts + [_tokens_before(tokens, lengths, grid) for tokens in encodings]
    tokens = np.concatenate(encodings) if encodings[1:] else encodings[0]
    return gpt.Windows(tokens, starts.reshape(-1, n_windows, _SHIFTS).swapaxes(1, 2))


def _tokens_before(tokens: Array, lengths: Array, positions: Array) -> Array:
    """For each of the rising byte positions, the index of the first token that ends at or after it:
    where a window starts whose targets start there."""
    indices = np.full(len(positions), len(tokens) - 1)
    found = offset = 0
    for first in range(0, len(tokens), _CHUNK):
        ends = offset + np.cumsum(lengths[tokens[first : first + _CHUNK]])
        reached = int(np.searchsorted(positions, ends[-1], side="right"))
        indices[found:reached] = first + np.searchsorted(
            np.maximum.accumulate(ends), positions[found:reached]
        )
        found, offset = reached, ends[-1]
    return indices
