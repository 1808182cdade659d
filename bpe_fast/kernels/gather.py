"""Join chosen rows of a ragged table: the bytes of ids, or their ids at a smaller size."""

from bpe_fast.arrays import Ids, Int64s, Integers
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, unsigned
from bpe_fast.kernels.vectors import CHUNK, chunk_length, load_chunk, store_chunk


@inline
def copy_row(target: Integers, to: int, source: Integers, start: int, stop: int) -> int:
    """Copy `source[start:stop]` to `target[to:]`, and return the position after the copy.

    It copies CHUNK bytes at a time, so it reads up to that many after `stop` and overwrites as many
    after the copy. Both arrays must have that room, and the same dtype.
    """
    keep_loops_plain()
    store_chunk(target, to, load_chunk(source, start))
    done = step = chunk_length(source)
    while done < stop - start:
        store_chunk(target, to + done, load_chunk(source, start + done))
        done += step
    return to + stop - start


@kernel
def measure(offsets: Int64s, chosen: Ids) -> int:
    """Return the total length of the rows listed in `chosen`, in a table with these offsets."""
    total = 0
    for row in chosen:
        total += offsets[row + unsigned(1)] - offsets[row]
    return total


@kernel
def gather(
    values: Integers,
    offsets: Int64s,
    chosen: Ids,
    chosen_offsets: Int64s,
    out: Integers,
    out_offsets: Int64s,
) -> None:
    """Copy the rows listed in `chosen` out of a ragged table, and lay them end to end in `out`.

    Row r is `values[offsets[r] : offsets[r + 1]]`. `values` is padded. `out` need not be, but has
    room for all the rows. `chosen_offsets` divides `chosen` into groups, such as texts, and must
    rise to `len(chosen)`. `out_offsets[g]` becomes the total length of the rows
    `chosen[: chosen_offsets[g]]`.
    """
    end = done = 0
    for group in range(len(chosen_offsets)):
        for index in range(done, chosen_offsets[group]):
            row = chosen[unsigned(index)]
            start, stop = offsets[row], offsets[row + unsigned(1)]
            if end + stop - start + CHUNK <= len(out):
                end = copy_row(out, end, values, start, stop)
            else:
                for position in range(start, stop):
                    out[end] = values[position]
                    end += 1
        out_offsets[group], done = end, chosen_offsets[group]
