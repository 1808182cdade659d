"""Replay the merges on many short runs of tokens at once, a merge for each in every round.

Each merge of one run has to wait for the last, but different runs are independent. So taking turns
keeps the processor busy, and no branch depends on the text. A run's least rank is found by vector
instructions. `replay` explains cells and ranks.
"""

from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Int64s, UInt32s, UInt64s
from bpe_fast.kernels.encoding.merge_lookup import MergeTables
from bpe_fast.kernels.encoding.perfect_hash import NO_TOKEN, PerfectHash, confirmed, slot_of
from bpe_fast.kernels.encoding.replay import DRAW_STEP, join, read_cells, stir
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_loops_plain, signed, unsigned
from bpe_fast.kernels.pair_table import pair_key
from bpe_fast.kernels.vectors import (
    LANES,
    chunk_length,
    least_lane,
    lesser_lanes,
    load_chunk,
    load_lanes,
    store_chunk,
)

_BITS = 8
_NEVER = NO_TOKEN << _BITS
_BLANK = np.full(LANES, _NEVER, np.uint32)

LONGEST_RUN = (1 << _BITS) - 1
CELLS = 4000  # a board stays in the fastest cache, and its arrays are not whole pages apart


class Runs(NamedTuple):
    """Stretches of tokens that are merged each on its own. The arrays have room for more.

    Attributes:
        tokens: Run r is the `sizes[r]` tokens from `starts[r]` on.
        starts: Where each run starts.
        sizes: The size of each run, at most LONGEST_RUN.
        states: For each run, the state of dropout's random draws.
        order: Working memory, with an element for each run.
    """

    tokens: UInt32s
    starts: UInt32s
    sizes: UInt32s
    states: UInt64s
    order: UInt32s


class Board(NamedTuple):
    """Working memory for a batch of runs, each of which lies in a *row* of equal width.

    A row is known by its first cell. It ends in a gap, which also serves the next row. Each array
    but `tally` has CELLS elements.

    Attributes:
        cells: The tokens.
        ranks: The rank of the pair at each cell, with its site counted from the start of the row.
        rows: The rows that may have a merge left.
        chosen: The rank of the pair that each of those merges in this round.
        sites: The cells of the pairs that are *noted*: those whose ranks still lack their tokens.
        found: For each noted pair, its slot and then the token there, while it is looked up.
        keys: The key of each noted pair.
        states: At the first cell of each row, the state of dropout's random draws.
        tally: The number of runs of each size up to LONGEST_RUN, for sorting them.
    """

    cells: UInt32s
    ranks: UInt32s
    rows: UInt32s
    chosen: UInt32s
    sites: UInt32s
    found: UInt32s
    keys: Int64s
    states: UInt64s
    tally: Int64s


@inline
def _least_rank(ranks: UInt32s, row: int, width: int, floor: int) -> int:
    """Return the least rank in a row that is at least `floor`. Lower ones wrap around."""
    keep_loops_plain()
    least = load_lanes(ranks, row, floor)
    while width > LANES:
        width -= LANES
        least = lesser_lanes(least, load_lanes(ranks, row + width, floor))
    return least_lane(least) + floor


@kernel
def _choose(board: Board, n_rows: int, width: int, threshold: int) -> int:
    """Choose the next merge of each of `board.rows`, and return how many rows have one.

    Those rows move to the front. A merge is passed over if a 32-bit draw is below `threshold`.
    """
    keep_loops_plain()
    n_left = 0
    for index in range(n_rows):
        row = board.rows[unsigned(index)]
        rank = _least_rank(board.ranks, signed(row), width, signed(0))
        while threshold and rank < _NEVER:
            board.states[row] += DRAW_STEP
            if signed(stir(board.states[row]) >> unsigned(32)) >= threshold:
                break
            rank = _least_rank(board.ranks, signed(row), width, rank + 1)
        board.rows[unsigned(n_left)], board.chosen[unsigned(n_left)] = row, rank
        n_left += rank < _NEVER
    return n_left


@inline
def _note_pair(board: Board, index: int, row: int, site: int, left: int, right: int) -> None:
    """Make the pair at a row's cell `site` the one at `index` among those to be ranked."""
    board.keys[unsigned(index)], board.sites[unsigned(index)] = pair_key(left, right), site
    board.ranks[unsigned(site)] = site - row & LONGEST_RUN


@kernel
def _rank_pairs(pairs: PerfectHash, board: Board, n_pairs: int) -> None:
    """Complete the ranks of the noted pairs. Each loop has one load that may be slow."""
    keep_loops_plain()
    for index in range(n_pairs):
        board.found[index] = slot_of(pairs, board.keys[index])
    for index in range(n_pairs):
        board.found[index] = pairs.slots[board.found[index]]
    for index in range(n_pairs):
        token = confirmed(pairs, board.found[index], board.keys[index])
        board.ranks[board.sites[index]] |= token << _BITS


@kernel
def _merge_chosen(board: Board, n_rows: int) -> None:
    """Make the chosen merge in each row, and note the two pairs that it creates."""
    keep_loops_plain()
    for index in range(n_rows):
        row, rank = signed(board.rows[index]), signed(board.chosen[index])
        new, site = rank >> _BITS, row + (rank & LONGEST_RUN)
        previous, second, before, after = join(board.cells, site, new, _BITS)
        board.ranks[unsigned(second)] = _NEVER
        _note_pair(board, 2 * index, row, previous, before, new)
        _note_pair(board, 2 * index + 1, row, site, new, after)


@inline
def _lay_out(merges: MergeTables, board: Board, row: int, tokens: UInt32s, n_pairs: int) -> int:
    """Write a run into a blank row, and rank or note its pairs. Return how many are noted now."""
    keep_loops_plain()
    seen = 0
    for site in range(len(tokens)):
        board.cells[unsigned(row + site)] = tokens[site] << _BITS | 1
        seen |= tokens[site]
    board.cells[unsigned(row - 1)] = board.cells[unsigned(row + len(tokens))] = _NEVER | 1
    for site in range(len(tokens) - 1):
        left, right = signed(tokens[site]), signed(tokens[unsigned(site + 1)])
        if seen < 256:
            token = merges.byte_pairs[unsigned(left << 8 | right)]
            board.ranks[unsigned(row + site)] = token << _BITS | site
        else:
            _note_pair(board, n_pairs, row, row + site, left, right)
            n_pairs += 1
    return n_pairs


@inline
def _sort_by_size(runs: Runs, n_runs: int, tally: Int64s) -> None:
    """Fill `runs.order` with the runs from the longest to the shortest."""
    keep_loops_plain()
    longest = 0
    for run in range(n_runs):
        longest = max(longest, signed(runs.sizes[run]))
    for size in range(longest + 1):
        tally[size] = 0
    for run in range(n_runs):
        tally[runs.sizes[run]] += 1
    before = n_runs
    for size in range(longest + 1):
        tally[size] = before = before - tally[size]
    for run in range(n_runs):
        runs.order[unsigned(tally[runs.sizes[run]])] = run
        tally[runs.sizes[run]] += 1


@kernel
def merge_runs(merges: MergeTables, runs: Runs, n_runs: int, board: Board, threshold: int) -> None:
    """Merge the tokens of the first `n_runs` runs in place, and lower their sizes to match.

    `threshold` is dropout's, as for `replay`.
    """
    keep_loops_plain()
    _sort_by_size(runs, n_runs, board.tally)
    done = 0
    while done < n_runs and runs.sizes[runs.order[done]] > 1:
        width = (signed(runs.sizes[runs.order[done]]) // LANES + 1) * LANES
        n_rows = min(n_runs - done, (CELLS - LANES) // width)
        for cell in range(0, LANES + n_rows * width, chunk_length(board.ranks)):
            store_chunk(board.ranks, cell, load_chunk(_BLANK, 0))
        n_pairs = signed(0)
        for index in range(n_rows):
            run, row = runs.order[done + index], LANES + index * width
            board.rows[index], board.states[row] = row, runs.states[run]
            tokens = runs.tokens[runs.starts[run] :][: runs.sizes[run]]
            n_pairs = _lay_out(merges, board, row, tokens, n_pairs)
        n_left = n_rows
        while n_left:
            _rank_pairs(merges.pairs, board, n_pairs)
            n_left = _choose(board, n_left, width, threshold)
            _merge_chosen(board, n_left)
            n_pairs = 2 * n_left
        for index in range(n_rows):
            run, row = runs.order[done + index], LANES + index * width
            start, size = signed(runs.starts[run]), signed(runs.sizes[run])
            runs.sizes[run] = read_cells(board.cells, row, size, runs.tokens, start, _BITS) - start
        done += n_rows
