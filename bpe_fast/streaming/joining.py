"""Look rows up in a table and join them: the bytes of ids, or their ids at a smaller size.

In each function `chosen` lists rows of `table`, which must be padded and have all those rows. The
result has, for each row of `chosen`, those rows of the table laid end to end.
"""

from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpe_fast.arrays import IdRows, Ids, Int64s, Ragged, Strings, offsets_of
from bpe_fast.kernels.gather import gather, measure
from bpe_fast.parallel import map_in_order

_BLOCK_ROWS = 1 << 18


def join_into(table: IdRows | Strings, chosen: IdRows, out: NDArray[Any]) -> Int64s:
    """Write the chosen rows of `table` to `out`, and return the offsets of each joined row.

    `out` must have room for them all.
    """
    offsets = np.empty_like(chosen.offsets)
    gather(table.values, table.offsets, chosen.values, chosen.offsets, out, offsets)
    return offsets


def join_ids(table: IdRows, chosen: IdRows, threads: int | None) -> IdRows:
    """Replace each id in `chosen` with its row of `table`, and return the result in new arrays.

    It has a row for each row of `chosen`.
    """
    blocks, shares = _measure(table, chosen.values, threads)
    out = np.empty(shares[-1], table.values.dtype)
    return Ragged(out, _fill(table, blocks, shares, chosen.offsets, out, threads))


def join_bytes(table: Strings, chosen: Ids, threads: int | None) -> bytes:
    """Return the chosen rows of `table`, such as the bytes of some ids, as one byte string."""
    blocks, shares = _measure(table, chosen, threads)
    # A BytesIO lends out the memory of a bytes object, and later returns that object uncopied.
    result, no_offsets = BytesIO(bytes(shares[-1])), np.zeros(0, np.int64)
    _fill(table, blocks, shares, no_offsets, np.frombuffer(result.getbuffer(), np.uint8), threads)
    return result.getvalue()


def _measure(table: IdRows | Strings, chosen: Ids, threads: int | None) -> tuple[list[Ids], Int64s]:
    """Divide `chosen` into blocks for the threads, and return them and their offsets in the output.

    Once joined, block b's rows of `table` fill the output from offset b up to offset b + 1.
    """
    chosen = np.ascontiguousarray(chosen).view()
    chosen.flags.writeable = False  # the one form that the kernels are compiled for
    blocks = np.split(chosen, range(_BLOCK_ROWS, len(chosen), _BLOCK_ROWS))
    sizes = map_in_order(lambda: partial(measure, table.offsets), blocks, threads)
    return blocks, offsets_of(list(sizes))


def _fill(
    table: IdRows | Strings,
    blocks: list[Ids],
    shares: Int64s,
    offsets: Int64s,
    out: NDArray[Any],
    threads: int | None,
) -> Int64s:
    """Join the rows of `table` that the blocks list into `out`, and return `offsets` translated.

    `blocks` and `shares` come from `_measure`: block b fills `out[shares[b] : shares[b + 1]]`.
    `offsets` are rising positions in the blocks laid end to end, and the result has the position in
    `out` that each corresponds to.
    """
    firsts = np.arange(len(blocks)) * _BLOCK_ROWS
    block_offsets = np.split(offsets, np.searchsorted(offsets, firsts[1:]))

    def fill(index: int) -> Int64s:
        own = np.append(block_offsets[index] - firsts[index], len(blocks[index]))
        share = out[shares[index] : shares[index + 1]]
        return join_into(table, Ragged(blocks[index], own), share)[:-1] + shares[index]

    return np.concatenate(list(map_in_order(lambda: fill, range(len(blocks)), threads)))
