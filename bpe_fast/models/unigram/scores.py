"""Turn the counts of tokens into their scores. Both are integers, so that every sum is exact.

Results then depend neither on the order in which threads add, nor on how a library rounds.
"""

import numpy as np
from numpy.typing import ArrayLike

from bpe_fast.arrays import Bools, Float64s, Int64s

ONCE = 1 << 16  # the count of one occurrence, of which an expected count may hold a fraction
NAT = 1 << 10  # the score of a natural logarithm of 1. A score in nats has a short, exact decimal.
TOKEN_COST = 100_000 * NAT  # what MinGram takes off each score, so that fewer tokens win


def smoothed(counts: Int64s) -> Int64s:
    """Return the counts raised to at least half an occurrence, so that any text can be spelled."""
    return np.maximum(counts, ONCE // 2)


def probabilities(counts: Int64s) -> Float64s:
    """Return each token's share of the smoothed counts."""
    counts = smoothed(counts)
    return counts / counts.sum()


def log_scores(values: ArrayLike) -> Int64s:
    """Return the logarithms of some values as scores."""
    return np.rint(np.log(values) * NAT).astype(np.int64)


def unigram_scores(counts: Int64s) -> Int64s:
    """Return the scores by which the most probable spelling is the best."""
    return log_scores(probabilities(counts))


def mingram_scores(counts: Int64s) -> Int64s:
    """Return the scores by which the most probable of the shortest spellings is the best."""
    return unigram_scores(counts) - TOKEN_COST


def are_greatest(worths: Int64s | Float64s, n: int) -> Bools:
    """Return which are the `n` greatest values. Of equal ones, the earlier count as greater.

    >>> are_greatest(np.array([1, 5, 1, 1]), 2).tolist()
    [True, True, False, False]
    """
    if not 0 < n < len(worths):
        return np.full(len(worths), n > 0)
    least = np.partition(worths, -n)[-n]
    is_chosen: Bools = worths > least
    is_chosen[np.flatnonzero(worths == least)[: n - np.count_nonzero(is_chosen)]] = True
    return is_chosen
