"""Rows of different lengths in one array, and the joining of chosen rows."""

from functools import partial
from io import BytesIO
from typing import NamedTuple

import numpy as np

from bpe_fast.buffers import padded
from bpe_fast.kernels.gather import gather, measure
from bpe_fast.kernels.jit import Array
from bpe_fast.parallel import map_in_order

_BLOCK_ROWS = 1 << 18
_NO_GROUPS = np.zeros(0, np.int64)


class Ragged(NamedTuple):
    """Row r is `values[offsets[r] : offsets[r + 1]]`, with offsets in bytes. `values` is padded.

    To join rows, give their numbers, which must be in range, and `groups`, which rises to their
    count. What comes back is where in the result each `rows[: groups[g]]` ends.
    """

    values: Array
    offsets: Array

    @classmethod
    def of(cls, rows: list[bytes], dtype: type = np.uint8) -> "Ragged":
        offsets = np.cumsum(np.fromiter(map(len, [b"", *rows]), np.int64))
        return cls(padded(b"".join(rows)).view(dtype), offsets)

    def join(self, rows: Array, groups: Array, out: Array) -> Array:
        ends = np.empty_like(groups)
        gather(self.values.view(np.uint8), self.offsets, rows, groups, out.view(np.uint8), ends)
        return ends // self.values.itemsize

    def join_to_array(self, rows: Array, groups: Array, threads: int | None) -> tuple[Array, Array]:
        blocks, bounds = self._measure(rows, threads)
        out = np.empty(bounds[-1], np.uint8)
        return out.view(self.values.dtype), self._fill(blocks, bounds, groups, out, threads)

    def join_to_bytes(self, rows: Array, threads: int | None) -> bytes:
        blocks, bounds = self._measure(rows, threads)
        # A BytesIO lends out the memory of a bytes object, and later returns that object uncopied.
        result = BytesIO(bytes(bounds[-1]))
        self._fill(blocks, bounds, _NO_GROUPS, np.frombuffer(result.getbuffer(), np.uint8), threads)
        return result.getvalue()

    def _measure(self, rows: Array, threads: int | None) -> tuple[list[Array], Array]:
        """The rows in blocks, and the bounds in bytes of each block's share of the result."""
        rows = np.ascontiguousarray(rows).view()
        rows.flags.writeable = False  # the one form that the kernels are compiled for
        blocks = np.split(rows, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS))
        sizes = map_in_order(lambda: partial(measure, self.offsets), blocks, threads)
        return blocks, np.cumsum([0, *sizes])

    def _fill(
        self, blocks: list[Array], bounds: Array, groups: Array, out: Array, threads: int | None
    ) -> Array:
        firsts = np.arange(len(blocks)) * _BLOCK_ROWS
        block_groups = np.split(groups, np.searchsorted(groups, firsts[1:]))

        def fill(job: tuple[int, Array]) -> Array:
            index, share = job
            local = np.append(block_groups[index] - firsts[index], len(blocks[index]))
            return (
                self.join(blocks[index], local, share)[:-1] + bounds[index] // self.values.itemsize
            )

        jobs = enumerate(np.split(out, bounds[1:-1]))
        return np.concatenate(list(map_in_order(lambda: fill, jobs, threads)))
