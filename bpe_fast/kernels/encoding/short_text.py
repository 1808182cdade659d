"""Cut or encode one text in a single call from Python. Calls are most of a short text's cost."""

from typing import Any, NamedTuple

from bpe_fast.arrays import Ids, Int64s, UInt8s
from bpe_fast.kernels.bundle import unpacked
from bpe_fast.kernels.encoding.encode import Draws, Scratch, encode_pieces
from bpe_fast.kernels.encoding.merge_lookup import MergeTables
from bpe_fast.kernels.jit import inline, kernel
from bpe_fast.kernels.machine import keep_apart, keep_loops_plain, signed, unsigned
from bpe_fast.kernels.pieces.intern import N_PIECES
from bpe_fast.kernels.pieces.recall import IdCache, fill_holes, remember, write_draft
from bpe_fast.kernels.text.scan import INVALID, ScanMemory, ScanTable, scan_texts

NO_ROOM = -2
SEPARATOR = 0xFF  # a byte that UTF-8 has no use for


class CutKit(NamedTuple):
    """All that is needed to cut a text. It is kept from one text to the next.

    Attributes:
        table: The pre-tokenizer's pattern.
        memory: Working memory for the scan.
        buffer: A copy of the text. It is padded, and twice as long as a text may be.
        text: A read-only view of the buffer.
        bounds: The offsets of the one text: in bytes, then in pieces, and then in ids.
    """

    table: ScanTable
    memory: ScanMemory
    buffer: UInt8s
    text: UInt8s
    bounds: Int64s


@inline
def _cut(kit: CutKit, text: bytes) -> int:
    """Copy a text into the kit and scan it. Return the number of pieces, or INVALID."""
    for position in range(len(text)):
        kit.buffer[position] = text[position]
    kit.bounds[1] = len(text)
    kit.bounds[1] = n_pieces = scan_texts(kit.table, kit.text, kit.bounds, kit.memory)
    return n_pieces


@kernel
def separate_text(bundle: Any, text: bytes) -> int:
    """Write the pieces of UTF-8 text, each followed by SEPARATOR, and return their size in bytes.

    They go to the buffer of a bundled `CutKit`.
    """
    keep_loops_plain()
    kit: CutKit = unpacked(bundle)
    n_pieces, offsets = _cut(kit, text), kit.memory.offsets
    for p in range(n_pieces):
        for position in range(signed(offsets[p]), signed(offsets[p + 1])):
            kit.buffer[unsigned(position + p)] = text[position]
        kit.buffer[unsigned(offsets[p + 1] + p)] = SEPARATOR
    return len(text) + n_pieces


class TextKit(NamedTuple):
    """All that `encode_text` works with. It is kept from one text to the next.

    Attributes:
        cutting: For the scan.
        cache: The ids of the pieces that were seen before.
        known_text: A read-only view of the cache's text.
        merges: The vocabulary.
        no_draws: The draws of no dropout.
        scratch: Working memory for encoding the new pieces.
        ids: The result, padded.
        longest: The most bytes that a text may have.
        most_pieces: Once the cache has more pieces than this, it may lack room for a text.
        most_bytes: The same for the bytes of those pieces.
    """

    cutting: CutKit
    cache: IdCache
    known_text: UInt8s
    merges: MergeTables
    no_draws: Draws
    scratch: Scratch
    ids: Ids
    longest: int
    most_pieces: int
    most_bytes: int


@kernel
def _encode_new(bundle: Any, first: int) -> None:
    """Encode and remember the cache's pieces from number `first` on."""
    keep_apart()
    kit: TextKit = unpacked(bundle)
    cache, stop = kit.cache, kit.cache.table.used[N_PIECES]
    offsets, id_offsets = cache.table.offsets[first : stop + 1], cache.id_offsets[first:]
    encode_pieces(
        kit.merges, kit.known_text, offsets, kit.no_draws, kit.scratch, cache.ids, id_offsets
    )
    remember(cache, first, stop)


@kernel
def encode_text(bundle: Any, text: bytes) -> int:
    """Write a text's ids to the start of `ids` in a bundled `TextKit`, and return their number.

    The result is INVALID if the text is not UTF-8, and NO_ROOM if the kit is too small.
    """
    kit: TextKit = unpacked(bundle)
    used, bounds = kit.cache.table.used, kit.cutting.bounds
    n_known = used[N_PIECES]
    is_full = n_known > kit.most_pieces or kit.cache.table.offsets[n_known] > kit.most_bytes
    if is_full or len(text) > kit.longest:
        return NO_ROOM
    n_pieces = _cut(kit.cutting, text)
    if n_pieces == INVALID:
        return INVALID
    kit = unpacked(bundle)  # to read it again is cheaper than to keep it on the stack
    offsets = kit.cutting.memory.offsets[: n_pieces + 1]
    n_holes = write_draft(kit.cache, kit.cutting.text, offsets, bounds)
    if used[N_PIECES] > n_known:
        _encode_new(bundle, n_known)
    kit = unpacked(bundle)
    fill_holes(kit.cache, n_holes, kit.ids, bounds)
    return bounds[1]
