"""Join rows of a ragged table: the ids of pieces when encoding, the bytes of ids when decoding.

Row r is `data[offsets[r] : offsets[r + 1]]`, in bytes whatever the rows hold.
"""

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import CHUNK, load_chunk, store_chunk, unsigned


@inline
def copy_bytes(target: Array, to: int, source: Array, start: int, stop: int) -> int:
    """Copy in whole chunks, which spoils up to CHUNK bytes after the end. Returns the end."""
    store_chunk(target, to, load_chunk(source, start))
    done = CHUNK
    while done < stop - start:
        store_chunk(target, to + done, load_chunk(source, start + done))
        done += CHUNK
    return to + stop - start


@kernel
def measure(offsets: Array, rows: Array) -> int:
    """The joined length of the rows."""
    total = 0
    for row in rows:
        total += offsets[row + unsigned(1)] - offsets[row]
    return total


@kernel
def gather(
    data: Array, offsets: Array, rows: Array, groups: Array, out: Array, ends: Array
) -> None:
    """Join the rows into `out`, and set `ends[g]` to the length of `rows[: groups[g]]`. `groups`
    rises to `len(rows)`. `data` is padded, and `out` need not be."""
    end = done = 0
    for group in range(len(groups)):
        for index in range(done, groups[group]):
            row = rows[unsigned(index)]
            start, stop = offsets[row], offsets[row + unsigned(1)]
            if end + stop - start + CHUNK <= len(out):
                end = copy_bytes(out, end, data, start, stop)
            else:
                for position in range(start, stop):
                    out[end] = data[position]
                    end += 1
        ends[group], done = end, groups[group]
