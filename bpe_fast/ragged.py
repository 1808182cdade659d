"""Rows of different lengths in one array, and the joining of chosen rows."""

from typing import NamedTuple

import numpy as np

from bpe_fast.kernels.gather import gather
from bpe_fast.kernels.jit import Array


class Ragged(NamedTuple):
    """Row r is `values[offsets[r] : offsets[r + 1]]`, with offsets in bytes. `values` is padded."""

    values: Array
    offsets: Array

    def join(self, rows: Array, groups: Array, out: Array) -> Array:
        """Write the rows end to end into `out`, and return where each `rows[: groups[g]]` ends.
        The rows are in range, and `groups` rises to their number."""
        ends = np.empty_like(groups)
        gather(self.values.view(np.uint8), self.offsets, rows, groups, out.view(np.uint8), ends)
        return ends // self.values.itemsize
