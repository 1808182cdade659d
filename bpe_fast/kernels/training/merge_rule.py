"""Decide whether a pair of tokens may merge. No other code of the fast trainer does."""

from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Bools, Int64s, Integers, Ragged
from bpe_fast.kernels.jit import inline
from bpe_fast.kernels.machine import unsigned


class MergeRule(NamedTuple):
    """What a pair must satisfy to be merged.

    Attributes:
        is_mergeable: For each token, whether it may merge at all. The gap between two pieces may
            not, and neither may a byte that only stands in for a character.
        min_count: The pair must occur at least this often.
        max_length: The pair may span at most this many bytes.
    """

    is_mergeable: Bools
    min_count: int
    max_length: int


@inline
def may_merge(rule: MergeRule, left: int, right: int, count: int, length: int) -> bool:
    """Whether a pair that occurs `count` times and spans `length` bytes may be merged."""
    both_mergeable = rule.is_mergeable[unsigned(left)] & rule.is_mergeable[unsigned(right)]
    return both_mergeable & (count >= rule.min_count) & (length <= rule.max_length)


def could_become_tokens(rule: MergeRule, pieces: Ragged[Integers, Int64s], sizes: Int64s) -> Bools:
    """Return, for each piece, whether merges that the rule allows could make one token of it.

    `pieces` holds tokens, and `sizes` each piece's length in bytes. Counts are not considered. A
    piece that is one token already gives False.
    """
    tokens, offsets = pieces
    could = (np.diff(offsets) > 1) & (sizes <= rule.max_length)
    if not rule.is_mergeable[:-1].all():  # the last is the gap, which no piece holds
        could &= np.logical_and.reduceat(rule.is_mergeable[tokens[: offsets[-1]]], offsets[:-1])
    return could
