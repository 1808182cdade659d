"""Remember the ids of each distinct piece, and copy them whenever it recurs.

The ids lie in the payload of the piece's row in an `intern` table, so a piece that is known costs
one comparison and one copy. A new piece leaves a *hole* in the output, which is filled once the
model has encoded all of a block's new pieces together.

The last byte of a payload is the number of ids in it. It is 0 if the piece is new, or has more ids
than fit. Such a piece leaves a hole too, as does a long one.
"""

from typing import NamedTuple

from bpe_fast.arrays import Ids, Int64s, UInt8s, UInt32s
from bpe_fast.kernels.gather import copy_row
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, seldom, signed, unsigned
from bpe_fast.kernels.pieces.intern import (
    BATCH,
    PAYLOAD,
    ROW_WORDS,
    HashTable,
    find_or_add,
    guessed_row,
    is_row_of,
    start_batch,
)
from bpe_fast.kernels.vectors import chunk_length, load_chunk, store_chunk

_LAST_BYTE = 56  # its shift in the last word of a row


class IdCache(NamedTuple):
    """The ids of a table's pieces, and a block's output while it has holes.

    Attributes:
        table: The pieces.
        ids: The ids of the pieces, end to end and padded.
        id_offsets: Piece n has `ids[id_offsets[n] : id_offsets[n + 1]]`.
        draft: The block's ids, without those of the holes. It is padded.
        holes: A (holes, 2) array of each hole's position in `draft`, and its piece's entry. The end
            of each text is listed too, as a hole with the entry 0.
    """

    table: HashTable
    ids: Ids
    id_offsets: Int64s
    draft: Ids
    holes: UInt32s


@inline
def _n_ids_in(table: HashTable, row: int) -> int:
    """Return how many ids a row's payload holds, or 0 if they are not there."""
    return signed(unsigned(table.rows[unsigned(row + ROW_WORDS - 1)]) >> unsigned(_LAST_BYTE))


@inline
def _add_hole(cache: IdCache, n_holes: int, position: int, row: int) -> int:
    cache.holes[unsigned(n_holes), 0] = position
    cache.holes[unsigned(n_holes), 1] = unsigned(row) // unsigned(ROW_WORDS)
    return n_holes + 1


@inline
def _copy_known(cache: IdCache, place: int, stop: int, end: int) -> tuple[int, int]:
    """Copy the ids of the batch's pieces from `place` on to `draft[end:]`, while their rows hit.

    It goes no further than `stop`, and returns the new place and end.
    """
    keep_loops_plain()
    while place < stop:
        row = guessed_row(cache.table, place)
        n_ids = _n_ids_in(cache.table, row)
        if seldom(not is_row_of(cache.table, row, place)) or seldom(n_ids == 0):
            break
        store_chunk(cache.draft, end, load_chunk(cache.table.rows, row + PAYLOAD))
        place, end = place + 1, end + n_ids
    return place, end


@kernel
def write_draft(cache: IdCache, text: UInt8s, offsets: UInt32s, groups: Int64s) -> int:
    """Write the known ids of some texts' pieces to the draft, and return the number of holes.

    Piece p is `text[offsets[p] : offsets[p + 1]]`, and `text` is padded. Text t has the pieces from
    `groups[t]` up to `groups[t + 1]`. New pieces are added to the table, which must have room.
    """
    keep_loops_plain()
    table, batch = cache.table, offsets[:1]
    end = n_holes = first = place = signed(0)
    for group in range(1, len(groups)):
        while first + place < groups[group]:
            if place == len(batch) - 1:
                first, place = first + place, 0
                batch = offsets[first : first + BATCH + 1]
                start_batch(table, text, batch)
            stop = min(groups[group] - first, len(batch) - 1)
            place, end = _copy_known(cache, place, stop, end)
            if place < stop:
                row = guessed_row(table, place)
                if not is_row_of(table, row, place):
                    row = find_or_add(table, place, text, batch)
                n_holes, place = _add_hole(cache, n_holes, end, row), place + 1
        n_holes = _add_hole(cache, n_holes, end, 0)
    return n_holes


@kernel
def remember(cache: IdCache, first: int, stop: int) -> None:
    """Copy the ids of the pieces numbered from `first` up to `stop` to their rows, if they fit."""
    keep_loops_plain()
    rows = cache.table.rows
    for number in range(first, stop):
        start, row = cache.id_offsets[number], (number + 1) * ROW_WORDS
        size, last = cache.id_offsets[number + 1] - start, unsigned(row + ROW_WORDS - 1)
        if size < chunk_length(cache.ids):
            store_chunk(rows, row + PAYLOAD, load_chunk(cache.ids, start))
            rows[last] = rows[last] & (1 << _LAST_BYTE) - 1 | size << _LAST_BYTE


@inline
def _ids_of(cache: IdCache, hole: int) -> tuple[int, int]:
    """Return the start and the stop of a hole's ids in `cache.ids`. The end of a text has none."""
    entry = signed(cache.holes[hole, 1])
    return cache.id_offsets[unsigned(max(entry - 1, 0))], cache.id_offsets[unsigned(entry)]


@kernel
def final_size(cache: IdCache, n_holes: int) -> int:
    """Return how many ids the draft has once its holes are filled."""
    keep_loops_plain()
    size = signed(cache.holes[n_holes - 1, 0]) if n_holes else 0
    for hole in range(n_holes):
        start, stop = _ids_of(cache, hole)
        size += stop - start
    return size


@kernel
def fill_holes(cache: IdCache, n_holes: int, out: Ids, out_offsets: Int64s) -> None:
    """Write the draft to the padded `out`, with the ids of each hole's piece in its place.

    Afterwards text t has `out[out_offsets[t] : out_offsets[t + 1]]`.
    """
    keep_loops_plain()
    end = done = n_texts = out_offsets[0] = 0
    for hole in range(n_holes):
        position = signed(cache.holes[hole, 0])
        end, done = copy_row(out, end, cache.draft, done, position), position
        end = copy_row(out, end, cache.ids, *_ids_of(cache, hole))
        if not cache.holes[hole, 1]:
            n_texts += 1
            out_offsets[n_texts] = end
