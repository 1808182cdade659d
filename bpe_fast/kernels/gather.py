"""Join rows of a ragged table: the ids of pieces when encoding, the bytes of ids when decoding.

Row r is `data[offsets[r] : offsets[r + 1]]`, in bytes whatever the rows hold.
"""

from bpe_fast.kernels.jit import Array, inline, kernel
from bpe_fast.kernels.machine import CHUNK, copy_chunk, prefetch, unsigned

_AHEAD = 16  # rows between a prefetch and its use


@inline
def copy_bytes(target: Array, to: int, source: Array, start: int, stop: int) -> int:
    """Copy in whole chunks, which spoils up to CHUNK bytes after the end. Returns the end."""
    copy_chunk(target, to, source, start)
    done = CHUNK
    while done < stop - start:
        copy_chunk(target, to + done, source, start + done)
        done += CHUNK
    return to + stop - start


@kernel
def measure(offsets: Array, rows: Array, groups: Array, ends: Array) -> None:
    """Set `ends[g]` to the joined length of `rows[: groups[g]]`, for rising `groups`."""
    total = done = 0
    for group in range(len(groups)):
        for row in rows[done : groups[group]]:
            total += offsets[unsigned(row + 1)] - offsets[unsigned(row)]
        ends[group], done = total, groups[group]


@kernel
def gather(data: Array, offsets: Array, rows: Array, out: Array) -> None:
    """Join the rows into `out`, which has exactly their length. `data` is padded."""
    end = 0
    for index in range(len(rows)):
        prefetch(data, offsets[unsigned(rows[unsigned(min(index + _AHEAD, len(rows) - 1))])])
        start, stop = offsets[unsigned(rows[index])], offsets[unsigned(rows[index] + 1)]
        if end + stop - start + CHUNK <= len(out):
            end = copy_bytes(out, end, data, start, stop)
        else:
            for position in range(start, stop):
                out[end] = data[position]
                end += 1
