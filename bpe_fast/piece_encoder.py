"""Encode pieces that have been cut and refined."""

import math
from typing import NamedTuple

import numpy as np

from bpe_fast.kernels.encode import Scratch, drop_out_pieces, encode_pieces
from bpe_fast.kernels.jit import Array
from bpe_fast.kernels.machine import unsigned
from bpe_fast.kernels.merge_lookup import MergeTables


class Dropout(NamedTuple):
    probability: float
    seed: int


def scratch_for(longest_piece: int) -> Scratch:
    """Seldom is more than a little of it touched."""
    return Scratch(np.empty(longest_piece, np.uint32), np.empty(3 * longest_piece, np.int64))


def encode_all(merges: MergeTables, data: Array, cuts: Array, dtype: type) -> tuple[Array, Array]:
    """The ids of the pieces `data[cuts[p] : cuts[p + 1]]`, and the bounds of each one's."""
    ids, bounds, scratch = _arrays_for(cuts, dtype)
    encode_pieces(merges, data, cuts, scratch, ids, bounds)
    return ids[: bounds[-1]], bounds


def drop_out_all(
    merges: MergeTables, data: Array, cuts: Array, dtype: type, dropout: Dropout, origins: Array
) -> tuple[Array, Array]:
    """Likewise with BPE-dropout. Each piece's draws follow from the seed and its origin."""
    ids, bounds, scratch = _arrays_for(cuts, dtype)
    threshold, seed = math.ceil(dropout.probability * 2**32), unsigned(dropout.seed)
    drop_out_pieces(merges, data, cuts, scratch, ids, bounds, threshold, seed, origins)
    return ids[: bounds[-1]], bounds


def _arrays_for(cuts: Array, dtype: type) -> tuple[Array, Array, Scratch]:
    scratch = scratch_for(int(np.diff(cuts).max(initial=0)))
    return np.empty(cuts[-1], dtype), np.zeros(len(cuts), np.int64), scratch
