"""Find the BPE tokens of pieces of any length.

Each piece is merged in `lockstep`, and a long one as several runs. A row of tokens is the encoding
of its text exactly if every two neighbours, taken alone, encode to themselves. That holds within a
run, so only the *seams* between runs need mending. If tokens are so long that mending takes more
work than the piece itself, the whole piece is replayed instead.
"""

from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Ids, Int64s, Integers, UInt32s
from bpe_fast.kernels.encoding.lockstep import LONGEST_RUN, Board, Runs, merge_runs
from bpe_fast.kernels.encoding.merge_lookup import MergeTables, first_tokens
from bpe_fast.kernels.encoding.replay import Room, replay, stir
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, signed, unsigned

PIECES_AT_ONCE = 2048  # so that their tokens stay in the cache
_GAVE_UP = -1


class Scratch(NamedTuple):
    """Working memory for encoding some pieces. Its contents on entry do not matter.

    Attributes:
        runs: It has room for as many tokens as there are symbols, and for the runs that those
            make if they lie in up to PIECES_AT_ONCE pieces.
        board: For merging the runs.
        path: The tokens of a long piece, with an element for each symbol of the longest.
        span: The tokens around a seam. It is as long as `path`.
        room: The working memory of `replay`, for that many tokens.
    """

    runs: Runs
    board: Board
    path: UInt32s
    span: UInt32s
    room: Room


class Draws(NamedTuple):
    """The random draws of BPE-dropout.

    Attributes:
        threshold: A possible merge is passed over with the probability `threshold / 2**32`.
        seed: With a piece's origin, it decides that piece's draws, whatever the threads do.
        origins: A number for each piece. It is not read if the threshold is 0.
    """

    threshold: int
    seed: int
    origins: Int64s


NO_DRAWS = Draws(0, 0, np.zeros(0, np.int64))


@inline
def _length_of(merges: MergeTables, tokens: UInt32s) -> int:
    keep_loops_plain()
    length = 0
    for index in range(len(tokens)):
        length += merges.lengths[tokens[index]]
    return length


@inline
def _copy(target: UInt32s, source: UInt32s) -> None:
    keep_loops_plain()
    for index in range(len(source)):
        target[index] = source[index]


@kernel
def _mend_seams(
    merges: MergeTables, symbols: Integers, start: int, stop: int, scratch: Scratch, run: int
) -> int:
    """Join a long piece's merged runs into `scratch.path`, and return the number of tokens.

    The piece is `symbols[start:stop]`, and `run` is its first run. At each seam, ever more tokens
    on both sides are encoded anew, until the outermost two come out as they were. The result is
    `_GAVE_UP` if that is too much work.
    """
    keep_loops_plain()
    runs, path, span = scratch.runs, scratch.path, scratch.span
    top, seam, work_left = 0, start, stop - start + LONGEST_RUN
    while seam < stop:
        tokens = runs.tokens[runs.starts[run] :][: runs.sizes[run]]
        reach, taken = 2, 0
        while top and not taken:
            first, last = max(top - reach, 0), min(reach, len(tokens))
            left = seam - _length_of(merges, path[first:top])
            right = seam + _length_of(merges, tokens[:last])
            work_left -= right - left
            if work_left < 0:
                return _GAVE_UP
            size = first_tokens(merges, symbols, left, right, span, signed(0))
            size = replay(merges, span[:size], scratch.room, signed(0), unsigned(0))
            fits_left = first == 0 or span[0] == path[first]
            if fits_left and (last == len(tokens) or span[size - 1] == tokens[last - 1]):
                _copy(path[first:], span[:size])
                top, taken = first + size, last
            reach *= 2
        _copy(path[top:], tokens[taken:])
        top, seam, run = top + len(tokens) - taken, seam + _length_of(merges, tokens), run + 1
    return top


@inline
def _first_state(draws: Draws, piece: int) -> int:
    if not draws.threshold:
        return unsigned(0)
    return stir(stir(unsigned(draws.seed)) + unsigned(draws.origins[piece]))


@inline
def _encode_batch(
    merges: MergeTables,
    symbols: Integers,
    offsets: Int64s,
    batch: tuple[int, int],
    draws: Draws,
    scratch: Scratch,
    ids: Ids,
    id_offsets: Int64s,
) -> None:
    """Do the work of `encode_pieces` for the pieces from `batch[0]` up to `batch[1]`."""
    keep_loops_plain()
    runs, n_runs, end = scratch.runs, 0, signed(0)
    for p in range(batch[0], batch[1]):
        start, stop = offsets[p], offsets[p + 1]
        first, end = end, first_tokens(merges, symbols, start, stop, runs.tokens, end)
        id_offsets[p + 1] = end - first  # until the piece's ids are known
        while first < end:
            runs.starts[n_runs], runs.sizes[n_runs] = first, min(end - first, LONGEST_RUN)
            runs.states[n_runs] = _first_state(draws, p)
            first, n_runs = first + LONGEST_RUN, n_runs + 1
    merge_runs(merges, runs, n_runs, scratch.board, draws.threshold)

    run, n_ids = signed(0), id_offsets[batch[0]]
    for p in range(batch[0], batch[1]):
        n_own_runs = (id_offsets[p + 1] + LONGEST_RUN - 1) // LONGEST_RUN
        if n_own_runs == 1:
            tokens = runs.tokens[runs.starts[run] :][: runs.sizes[run]]
        else:
            start, stop, size = offsets[p], offsets[p + 1], signed(_GAVE_UP)
            if not draws.threshold:
                size = _mend_seams(merges, symbols, start, stop, scratch, run)
            if size == _GAVE_UP:
                size = first_tokens(merges, symbols, start, stop, scratch.path, signed(0))
                state = _first_state(draws, p)
                size = replay(merges, scratch.path[:size], scratch.room, draws.threshold, state)
            tokens = scratch.path[:size]
        for index in range(len(tokens)):
            ids[unsigned(n_ids)] = merges.ids[tokens[index]]
            n_ids += merges.ids[tokens[index]] >= 0
        id_offsets[p + 1], run = n_ids, run + n_own_runs


@kernel
def encode_pieces(
    merges: MergeTables,
    symbols: Integers,
    offsets: Int64s,
    draws: Draws,
    scratch: Scratch,
    ids: Ids,
    id_offsets: Int64s,
) -> None:
    """Encode pieces, writing piece p's ids to `ids[id_offsets[p] : id_offsets[p + 1]]`.

    Piece p is `symbols[offsets[p] : offsets[p + 1]]`, and `symbols` is padded. `id_offsets` is as
    long as `offsets`, and comes with its first element set. From there on, `ids` has an element for
    each symbol of the pieces.
    """
    keep_loops_plain()
    for first in range(0, len(offsets) - 1, PIECES_AT_ONCE):
        batch = first, min(first + PIECES_AT_ONCE, len(offsets) - 1)
        _encode_batch(merges, symbols, offsets, batch, draws, scratch, ids, id_offsets)
