"""Encode single texts by a BPE vocabulary, with as little Python around the kernel as can be."""

from collections.abc import Callable

import numpy as np

from bpe_fast.arrays import PADDING, Ids, power_of_two, read_only
from bpe_fast.kernels.bundle import with_bundle
from bpe_fast.kernels.encoding.encode import NO_DRAWS
from bpe_fast.kernels.encoding.merge_lookup import MergeTables
from bpe_fast.kernels.encoding.short_text import NO_ROOM, TextKit, encode_text
from bpe_fast.kernels.text.scan import INVALID, ScanTable
from bpe_fast.models.bpe.tables import scratch_for
from bpe_fast.models.bpe.vocabulary import Vocabulary
from bpe_fast.models.units import ABSENT
from bpe_fast.pretokenization.scanner import cut_kit
from bpe_fast.streaming.piece_cache import PieceCache

_FEW_IDS = 256  # below this, to slice the result would take as long as to copy it


class OneCallEncoder:
    """Encodes one text after another, each by one call of a kernel, and remembers their pieces."""

    def __init__(
        self, vocabulary: Vocabulary, merges: MergeTables, table: ScanTable, seeds: PieceCache
    ) -> None:
        self._vocabulary, self._merges, self._table, self._seeds = vocabulary, merges, table, seeds
        known = np.flatnonzero(vocabulary.ids[:256] != ABSENT).tolist()
        self._known_bytes = bytes(known) if vocabulary.lacks_bytes else None
        # Only the seeds know the tokens that `ignore_merges` gives. Others can wait for them.
        empty = PieceCache(seeds.arrays.ids.dtype.type)
        self._cache, self._longest = seeds.copy() if vocabulary.ignore_merges else empty, 0
        self._make_room(1 << 8)

    def encode(self, text: bytes) -> Ids | None:
        """Return the ids of a text, or None if it is not UTF-8."""
        if self._known_bytes is not None and text.translate(None, self._known_bytes):
            self._vocabulary.require_bytes(np.frombuffer(text, np.uint8))
        while (n_ids := self._kernel(text)) < 0:
            if n_ids == INVALID:
                return None
            self._make_room(len(text))
        return (self._few_ids[n_ids] if n_ids < _FEW_IDS else self._ids[:n_ids]).copy()

    def _make_room(self, size: int) -> None:
        """Bundle new memory for a text of this size, and for the cache to grow."""
        self._kernel: Callable[[bytes], int] = lambda text: NO_ROOM  # in case this is interrupted
        if self._cache.table.n_bytes > self._cache.most_kept:
            self._cache = self._seeds.copy()
        self._longest = longest = max(self._longest, power_of_two(size))
        cache, table = self._cache, self._cache.table
        most_pieces = 2 * len(table) + longest
        # A full cache must still take one text, and a byte makes at most one piece and one id.
        new_pieces = most_pieces - len(table) + longest
        new_bytes = cache.most_kept - table.n_bytes + longest
        cache.reserve(new_pieces, new_bytes, n_texts=1, n_ids=new_bytes)
        self._ids = np.empty(longest + PADDING, cache.arrays.ids.dtype)
        self._few_ids = [self._ids[:n] for n in range(_FEW_IDS)]
        kit = TextKit(
            cutting=cut_kit(self._table, longest),
            cache=cache.arrays,
            known_text=read_only(cache.arrays.table.text),
            merges=self._merges,
            no_draws=NO_DRAWS,
            scratch=scratch_for(longest),
            ids=self._ids,
            longest=longest,
            most_pieces=most_pieces,
            most_bytes=cache.most_kept,
        )
        self._kernel = with_bundle(encode_text, kit, b"")
