"""Count the distinct pieces of a corpus, in the order in which they first occur."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bpe_fast import special_tokens
from bpe_fast.buffers import with_room
from bpe_fast.kernels.intern import tally
from bpe_fast.kernels.jit import Array
from bpe_fast.parallel import interruptible, map_in_order
from bpe_fast.piece_table import PieceTable
from bpe_fast.pretokenizers import Pretokenizer
from bpe_fast.progress import progress_bar
from bpe_fast.scanner import Block, Scanner
from bpe_fast.texts import Texts, batches, known_size


class PieceCounts(NamedTuple):
    """Piece p is `data[offsets[p] : offsets[p + 1]]`, and occurs `counts[p]` times."""

    data: Array
    offsets: Array
    counts: Array


class _Counter:
    """One thread's share of the counting."""

    def __init__(self, pretokenizer: Pretokenizer) -> None:
        self._scanner = Scanner(pretokenizer)
        self._table = PieceTable()
        self.counts = np.zeros(0, np.int64)

    def __call__(self, block: Block) -> tuple["_Counter", tuple[Array, Array], int]:
        """Returns itself, the pieces that are new to it, and the block's size."""
        return interruptible(len(block.texts.data), lambda: self._count(block))

    def _count(self, block: Block) -> tuple["_Counter", tuple[Array, Array], int]:
        n_known = len(self._table)
        data, cuts, _ = self._scanner.scan(block.texts)
        ids = self._table.add(data, cuts)
        self.counts = with_room(self.counts, len(self._table))
        tally(ids, self.counts)
        return self, self._table.since(n_known), len(block.texts.data)


def count_pieces(
    texts: Texts,
    pretokenizer: Pretokenizer,
    specials: Sequence[str],
    threads: int | None,
    progress: bool,
) -> PieceCounts:
    """A piece that first occurs in some block is new to the thread that got that block. So taking
    each block's new pieces, in text order, gives the same order whatever the threads did."""
    scanner = Scanner(pretokenizer)
    parts = (special_tokens.split(batch, specials).parts for batch in batches(texts))
    blocks = (block for batch in parts for block in scanner.blocks(batch))
    threads = threads if pretokenizer.is_built_in else 1  # `regex` holds the GIL
    table = PieceTable()
    shared_ids: dict[_Counter, list[Array]] = {}
    with progress_bar(progress, "Counting", "B", known_size(texts)) as bar:
        for counter, new, size in map_in_order(lambda: _Counter(pretokenizer), blocks, threads):
            shared_ids.setdefault(counter, []).append(table.add(*new))
            bar.update(size)
    counts = np.zeros(len(table), np.int64)
    for counter, id_runs in shared_ids.items():
        ids = np.concatenate(id_runs)
        counts[ids] += counter.counts[: len(ids)]
    return PieceCounts(table.data, table.offsets, counts)
