"""Rows of different lengths in one array, and the joining of chosen rows."""

from typing import NamedTuple

import numpy as np

from bpe_fast.kernels.gather import gather, measure
from bpe_fast.kernels.jit import Array


class Ragged(NamedTuple):
    """Row r is `values[offsets[r] : offsets[r + 1]]`, with offsets in bytes. `values` is padded."""

    values: Array
    offsets: Array

    def join(self, rows: Array, groups: Array) -> tuple[Array, Array]:
        """The rows end to end, and where in that each `rows[: groups[g]]` ends. `rows` is uint32
        and in range; `groups` rises to `len(rows)`."""
        ends = np.empty_like(groups)
        measure(self.offsets, rows, groups, ends)
        joined = np.empty(ends[-1], np.uint8)
        gather(self.values.view(np.uint8), self.offsets, rows, joined)
        return joined.view(self.values.dtype), ends // self.values.itemsize
