"""Count the distinct pieces of a corpus. They are all that training needs to know of it."""

from functools import partial

import numpy as np

from bpe_fast.arrays import Counted, Pieces, UInt8s, UInt32s, as_pieces
from bpe_fast.errors import InputError
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.scanner import Scanner
from bpe_fast.streaming.blocks import Block, BlockSettings, map_blocks
from bpe_fast.streaming.piece_table import PieceTable
from bpe_fast.streaming.special_tokens import NO_SPLITS, Splitter
from bpe_fast.streaming.texts import Texts

TOO_MANY_PIECES = "the distinct pieces come to over 4 GiB: train on a sample of the text"
_MOST_BYTES = (1 << 32) - 1  # the offsets of pieces are uint32


class TrainingText:
    """The texts that a model is trained on, which it sees as distinct pieces and their counts.

    The pieces are counted when they are first asked for, once for each pre-tokenizer.
    """

    def __init__(
        self,
        texts: Texts,
        splitter: Splitter = NO_SPLITS,
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self._texts, self._splitter = texts, splitter
        self.threads, self.progress = threads, progress
        self._counted: dict[Pretokenizer, Counted[UInt8s]] = {}

    def pieces(self, pretokenizer: Pretokenizer) -> Counted[UInt8s]:
        """Return the distinct pieces with their counts, in the order in which they first occur."""
        if pretokenizer not in self._counted:
            settings = BlockSettings(pretokenizer, self._splitter, self.threads, self.progress)
            matches = _count_matches(self._texts, settings)
            self._counted[pretokenizer] = _refined(matches, pretokenizer)
        return self._counted[pretokenizer]


class _Counter:
    """Counts the pieces of one thread's blocks, in a table of its own."""

    def __init__(self, pretokenizer: Pretokenizer) -> None:
        self._scanner = Scanner(pretokenizer)
        self.table = PieceTable()

    def __call__(self, block: Block) -> tuple["_Counter", Pieces]:
        """Add a block's pieces to the counts, and return this counter and the pieces new to it."""
        n_known = len(self.table)
        self.table.count(self._scanner.scan(block.parts).values)
        return self, self.table.since(n_known)


def _count_matches(texts: Texts, settings: BlockSettings) -> Counted[UInt8s]:
    """Return the distinct matches of the pre-tokenizer's pattern, unrefined, with their counts.

    They are in the order of first occurrence, whatever the threads do: a match that first occurs in
    some block is new to the thread that got that block, and each block's new matches are taken in
    the order of the text.
    """
    table = PieceTable()
    shared_numbers: dict[_Counter, list[UInt32s]] = {}
    for counter, new in map_blocks(
        partial(_Counter, settings.pretokenizer), texts, settings, "Counting"
    ):
        shared_numbers.setdefault(counter, []).append(table.add(new))
        if table.n_bytes > _MOST_BYTES:
            raise InputError(TOO_MANY_PIECES)
    counts = np.zeros(len(table), np.int64)
    for counter, runs in shared_numbers.items():
        counts[np.concatenate(runs)] += counter.table.counts
    return Counted(table.pieces, counts)


def _refined(matches: Counted[UInt8s], pretokenizer: Pretokenizer) -> Counted[UInt8s]:
    """Apply the pre-tokenizer's steps to the distinct matches, and count the resulting pieces."""
    if not pretokenizer.steps:
        return matches
    pieces, groups = pretokenizer.refine(as_pieces(matches.rows))
    table = PieceTable()
    numbers = table.add(pieces)
    counts = np.zeros(len(table), np.int64)
    np.add.at(counts, numbers, np.repeat(matches.counts, np.diff(groups)))
    return Counted(table.pieces, counts)
