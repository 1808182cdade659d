"""Divide any input into blocks of about a megabyte, and hand those to threads."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import PADDING, Int64s, Pieces, Ragged, Strings
from bpe_fast.errors import InputError
from bpe_fast.kernels.text.scan import ScanTable, next_restart
from bpe_fast.parallel import interruptible, map_in_order, progress_bar
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.scan_table import scan_table
from bpe_fast.streaming.special_tokens import NO_SPLITS, Splitter
from bpe_fast.streaming.texts import Texts, batch_of_one, batches, known_size

_BLOCK_BYTES = 1 << 20
_MAX_BLOCK_BYTES = 1 << 30
_RESTART_WINDOW = 1 << 12


class BlockSettings(NamedTuple):
    """The settings of one pass over the input.

    Attributes:
        pretokenizer: A block ends only where that leaves this pre-tokenizer's pieces unchanged.
        splitter: Takes the added tokens out of the text, and may normalize it.
        threads: How many threads to use, or None for the default.
        progress: Whether to show a progress bar.
        whole_texts: Whether a block may end only where a text does.
    """

    pretokenizer: Pretokenizer
    splitter: Splitter = NO_SPLITS
    threads: int | None = None
    progress: bool = False
    whole_texts: bool = False


class Block(NamedTuple):
    """A stretch of the input that one thread works on.

    Attributes:
        parts: Its plain text, in parts that end at an added token or at the end of a text.
        terminators: What ends each part, as in `added_tokens.Split`. The last part has no entry
            if it goes on in the next block.
        start: How many bytes of plain text come before this block.
    """

    parts: Strings
    terminators: Int64s
    start: int


def map_blocks[Result](
    new_worker: Callable[[], Callable[[Block], Result]],
    texts: Texts,
    settings: BlockSettings,
    action: str,
) -> Iterator[Result]:
    """Divide the texts into blocks, process those in threads, and yield the results in order.

    `new_worker` is called once for each thread, and returns the function that the thread applies to
    its blocks. `action` is the label of the progress bar.
    """

    def new_waiter() -> Callable[[Block], tuple[Result, int]]:
        worker = new_worker()
        return lambda block: (
            interruptible(int(block.parts.offsets[-1]), partial(worker, block)),
            int(block.parts.offsets[-1]),
        )

    threads = settings.threads if scan_table(settings.pretokenizer) else 1  # `regex` holds the GIL
    with progress_bar(settings.progress, action, "B", known_size(texts)) as bar:
        for result, size in map_in_order(new_waiter, blocks_of(texts, settings), threads):
            bar.update(size)
            yield result


def blocks_of(texts: Texts, settings: BlockSettings) -> Iterator[Block]:
    """Yield the input in blocks, splitting a text only where that leaves its pieces as they are."""
    table = None if settings.whole_texts else scan_table(settings.pretokenizer)
    done = 0
    for batch in batches(texts):
        for parts, terminators in settings.splitter.split(batch):
            start = first = 0
            while first < len(terminators):
                stop = _block_end(table, parts, start + _BLOCK_BYTES)
                if stop - start > _MAX_BLOCK_BYTES:
                    raise InputError("a text runs for over 1 GiB with no place to cut it")
                unfinished = int(np.searchsorted(parts.offsets, stop, side="right")) - 1
                offsets = np.clip(parts.offsets[first : unfinished + 2], start, stop) - start
                own = Ragged(parts.values[start : stop + PADDING], offsets)
                yield Block(own, terminators[first:unfinished], done)
                done += stop - start
                start, first = stop, unfinished


def blocks_of_text(text: bytes, pretokenizer: Pretokenizer) -> Iterable[Strings]:
    """Return one text in blocks that leave its pieces unchanged, each as a `Strings` of its bytes.

    Special tokens are not looked for. For a short text, this is much quicker than `blocks_of`.
    """
    if len(text) <= _BLOCK_BYTES:
        return [batch_of_one(text)]
    return (block.parts for block in blocks_of([text], BlockSettings(pretokenizer)))


def blocks_of_pieces(pieces: Strings) -> Iterator[Pieces]:
    """Yield the pieces in order, in runs of about a megabyte. No pieces give one empty run."""
    text, offsets = pieces
    firsts = np.searchsorted(offsets, np.arange(0, max(offsets[-1], 1), _BLOCK_BYTES))
    for first, end in pairwise([*firsts, len(offsets) - 1]):
        own = offsets[first : end + 1]
        yield Ragged(text[own[0] :], (own - own[0]).astype(np.uint32))


def _block_end(table: ScanTable | None, parts: Strings, earliest: int) -> int:
    """Return the first position in `parts.values` from `earliest` on at which a block may end.

    That is the end of a part, or a place inside one where `table` finds that a split leaves the
    pieces unchanged. With no table, only the ends of parts count.
    """
    if earliest + _BLOCK_BYTES // 2 >= len(parts.values):  # a small rest is not worth a block
        return len(parts.values)
    part_end = int(parts.offsets[np.searchsorted(parts.offsets, earliest)])
    if table and table.restart_pairs.any():
        for start in range(earliest, part_end, _RESTART_WINDOW):
            window = parts.values[start : min(start + _RESTART_WINDOW, part_end)].copy()
            if (place := next_restart(table, window, 0, len(window))) < len(window):
                return start + place
    return part_end
