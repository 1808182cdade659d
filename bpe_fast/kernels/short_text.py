"""Turn one text into BPE ids in a single call from Python, which is most of a short one's cost."""

from typing import Any, NamedTuple

from bpe_fast.arrays import Ids, Int64s, UInt8s
from bpe_fast.kernels.bundle import unpacked
from bpe_fast.kernels.encode import Draws, Scratch, encode_pieces
from bpe_fast.kernels.intern import N_PIECES
from bpe_fast.kernels.jit import kernel
from bpe_fast.kernels.merge_lookup import MergeTables
from bpe_fast.kernels.recall import IdCache, fill_holes, remember, write_draft
from bpe_fast.kernels.scan import INVALID, ScanMemory, ScanTable, scan_texts

NO_ROOM = -2


class TextKit(NamedTuple):
    """All that `encode_text` works with. It is kept from one text to the next.

    Attributes:
        scan_table: The pre-tokenizer's pattern.
        scan_memory: Working memory for the scan.
        cache: The ids of the pieces that were seen before.
        known_text: A read-only view of the cache's text.
        merges: The vocabulary.
        no_draws: The draws of no dropout.
        scratch: Working memory for encoding the new pieces.
        buffer: Working memory for a padded copy of the text.
        text: A read-only view of the buffer.
        bounds: Two elements of working memory, of which the first is 0.
        ids: The result, padded.
        longest: The most bytes that a text may have.
        most_known: Once the cache's pieces come to more bytes than this, it may lack room.
    """

    scan_table: ScanTable
    scan_memory: ScanMemory
    cache: IdCache
    known_text: UInt8s
    merges: MergeTables
    no_draws: Draws
    scratch: Scratch
    buffer: UInt8s
    text: UInt8s
    bounds: Int64s
    ids: Ids
    longest: int
    most_known: int


@kernel
def encode_text(bundle: Any, text: bytes) -> int:
    """Write a text's ids to the start of `ids` in a bundled `TextKit`, and return their number.

    The result is INVALID if the text is not UTF-8, and NO_ROOM if the kit is too small.
    """
    kit: TextKit = unpacked(bundle)
    cache, table, bounds = kit.cache, kit.cache.table, kit.bounds
    n_known = table.used[N_PIECES]
    if len(text) > kit.longest or table.offsets[n_known] > kit.most_known:
        return NO_ROOM
    for position in range(len(text)):
        kit.buffer[position] = text[position]
    bounds[1] = len(text)
    bounds[1] = n_pieces = scan_texts(kit.scan_table, kit.text, bounds, kit.scan_memory)
    if n_pieces == INVALID:
        return INVALID
    n_holes = write_draft(cache, kit.text, kit.scan_memory.offsets[: n_pieces + 1], bounds)
    if table.used[N_PIECES] > n_known:
        stop = table.used[N_PIECES]
        offsets, id_offsets = table.offsets[n_known : stop + 1], cache.id_offsets[n_known:]
        encode_pieces(
            kit.merges, kit.known_text, offsets, kit.no_draws, kit.scratch, cache.ids, id_offsets
        )
        remember(cache, n_known, stop)
    fill_holes(cache, n_holes, kit.ids, bounds)
    return bounds[1]
