"""Windows that show every tokenizer's model the same stretches of text.

Windows start on a grid of byte positions, and hold as many tokens as cover `context_bytes` on
average. With one seed, all runs on a corpus therefore read the same passages in the same order.
"""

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


def context_tokens(arrays: TokenArrays, context_bytes: int) -> int:
    return max(round(context_bytes / bytes_per_token(arrays, "train")), 1)


def windows_by_bytes(arrays: TokenArrays, split: str, context_bytes: int) -> gpt.Windows:
    tokens, _ = arrays.split(split)
    n_windows = max(source_bytes(arrays, split) // context_bytes, 1)
    grid = np.arange(n_windows * _SHIFTS) * context_bytes // _SHIFTS
    starts = _tokens_before(tokens, text_lengths(arrays), grid)
    return gpt.Windows(tokens, starts.reshape(n_windows, _SHIFTS).T)


def _tokens_before(tokens: Array, lengths: Array, positions: Array) -> Array:
    """For each of the rising byte positions, the index of the first token that ends at or after it:
    where a window starts whose targets start there."""
    indices = np.full(len(positions), len(tokens) - 1)
    found = offset = 0
    for first in range(0, len(tokens), _CHUNK):
        ends = offset + np.cumsum(lengths[tokens[first : first + _CHUNK]])
        reached = int(np.searchsorted(positions, ends[-1], side="right"))
        indices[found:reached] = first + np.searchsorted(ends, positions[found:reached])
        found, offset = reached, ends[-1]
    return indices
