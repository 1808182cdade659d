"""Ids to bytes: measure, then copy straight into the result, both in threads."""

from functools import partial
from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike

from bpe_fast.kernels.gather import measure
from bpe_fast.kernels.jit import Array
from bpe_fast.parallel import map_in_order
from bpe_fast.vocabulary import Vocabulary

_BLOCK_IDS = 1 << 18


def decode(vocabulary: Vocabulary, ids: ArrayLike, threads: int | None) -> bytes:
    table, rows = vocabulary.table, vocabulary.checked(ids).astype(vocabulary.dtype, copy=False)
    rows = np.ascontiguousarray(rows).view()
    rows.flags.writeable = False  # the one form that the kernels are compiled for
    blocks = [rows[start : start + _BLOCK_IDS] for start in range(0, len(rows), _BLOCK_IDS)]
    sizes = list(map_in_order(lambda: partial(measure, table.offsets), blocks, threads))
    # A BytesIO lends out the memory of a bytes object, and later returns that object uncopied.
    result = BytesIO(bytes(sum(sizes)))

    def fill(job: tuple[Array, int, int]) -> None:
        block, size, stop = job
        out = np.frombuffer(result.getbuffer(), np.uint8, size, stop - size)
        table.join(block, np.array([len(block)]), out)

    list(map_in_order(lambda: fill, zip(blocks, sizes, np.cumsum(sizes), strict=True), threads))
    return result.getvalue()
