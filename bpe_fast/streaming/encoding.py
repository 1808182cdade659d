"""Turn text into ids: scan it, have the model encode each distinct piece once, and copy."""

import operator
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from bpe_fast.arrays import IdRows, Ids, Ragged, with_room, zeros
from bpe_fast.errors import InputError
from bpe_fast.pretokenization.patterns import Pretokenizer
from bpe_fast.pretokenization.scan_table import scan_table
from bpe_fast.streaming.added_tokens import AddedToken
from bpe_fast.streaming.blocks import BlockSettings, map_blocks
from bpe_fast.streaming.piece_cache import PieceCache
from bpe_fast.streaming.piece_encoder import Dropout, PieceEncoder, TextEncoder
from bpe_fast.streaming.special_tokens import NO_SPECIAL, Splitter
from bpe_fast.streaming.texts import Texts
from bpe_fast.streaming.workers import CachingWorker, DropoutWorker, Encoded, Job, seeded_cache

_SHORT_TEXT = 1 << 20  # bytes up to which a text is encoded in the calling thread, with its cache
_FEW_PARTS = 1 << 12  # bytes up to which the parts between added tokens are encoded one by one
_MANY_IDS = 1 << 21


def collected(
    stream: Iterable[Encoded], dtype: type[np.uint16 | np.uint32], room: int = 0
) -> IdRows:
    """Gather a stream of ids into one array of `dtype`, and return it with a row for each text.

    `room` is how many ids to allocate at first, if known. The array grows if there are more.
    """
    ids, offsets, done = zeros(room or 16 * _MANY_IDS, dtype), [np.zeros(1, np.int64)], 0
    for part in stream:
        ids = with_room(ids, done + len(part.ids), keep=done)
        ids[done : done + len(part.ids)] = part.ids
        offsets.append(done + part.text_ends)
        done += len(part.ids)
    # A small result should not keep a huge page, nor a mapping of its own.
    return Ragged(ids[:done] if done > _MANY_IDS else ids[:done].copy(), np.concatenate(offsets))


class Encoder:
    """Encodes texts with one model and one pre-tokenizer. Threads may share it."""

    def __init__(
        self,
        new_piece_encoder: Callable[[], PieceEncoder],
        pretokenizer: Pretokenizer,
        added_tokens: Mapping[AddedToken, int],
        is_nfc: bool = False,
    ) -> None:
        self.new_piece_encoder, self.pretokenizer = new_piece_encoder, pretokenizer
        added_ids = np.array(list(added_tokens.values()), np.int64)
        self._job = Job(new_piece_encoder, pretokenizer, added_ids)
        self._without_special = Splitter(added_tokens, is_nfc, allow_special=False)
        self._with_special = Splitter(added_tokens, is_nfc, allow_special=True)
        self._local = threading.local()
        self._kept: list[CachingWorker] = []  # at most one, which no thread is using

    def encode_short(self, text: bytes, allow_special: bool) -> Ids | None:
        """Return the ids of a short text with little overhead, or None if `stream` must do it.

        That is so if the text is over 1 MiB, or is over 4 KiB and may hold an added token or need
        normalizing. It may also be so if the text is not UTF-8.
        """
        if len(text) > _SHORT_TEXT:
            return None
        try:
            encode = self._local.encode
        except AttributeError:
            encode = self._local.encode = self._new_text_encoder()
        splitter = self._with_special if allow_special else self._without_special
        if splitter.is_idle or not splitter.may_change(text):
            return encode(text)
        if len(text) > _FEW_PARTS:
            return None
        return self._encode_parts(splitter.parts_of(text), encode)

    def _encode_parts(self, parts: Iterable[tuple[bytes, int]], encode: TextEncoder) -> Ids | None:
        ids: list[int] = []
        for part, terminator in parts:
            if (plain := encode(part)) is None:
                return None
            ids += plain.tolist()
            if terminator != NO_SPECIAL:
                ids.append(self._job.special_ids.item(terminator))
            dtype = plain.dtype
        return np.array(ids, dtype)

    def _new_text_encoder(self) -> TextEncoder:
        table = None if self.pretokenizer.steps else scan_table(self.pretokenizer)
        in_one_go = table and self.new_piece_encoder().text_encoder(table, self._seeds)
        return in_one_go or CachingWorker(self._job, self._seeds).encode_text

    def stream(
        self,
        texts: Texts,
        *,
        allow_special: bool = False,
        dropout: float = 0,
        seed: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> Iterator[Encoded]:
        """Yield the ids of all the texts, a block at a time.

        The arguments are those of `Tokenizer.encode_stream`.
        """
        splitter = self._with_special if allow_special else self._without_special
        settings = BlockSettings(
            self.pretokenizer, splitter, threads, progress, self._needs_whole_texts
        )
        if not dropout:
            return self._stream_with_cache(texts, settings)
        if not 0 < dropout <= 1 or self._needs_whole_texts:
            raise InputError("dropout must be from 0 to 1, and does not go with unit='word'")
        seed = secrets.randbits(64) if seed is None else operator.index(seed) % 2**64
        new_worker = partial(DropoutWorker, self._job, Dropout(dropout, seed))
        return map_blocks(new_worker, texts, settings, "Encoding")

    def _stream_with_cache(self, texts: Texts, settings: BlockSettings) -> Iterator[Encoded]:
        """Yield the ids, and then keep a small cache so that the next batch need not start cold."""
        workers: list[CachingWorker] = []

        def new_worker() -> CachingWorker:
            try:
                workers.append(self._kept.pop())
            except IndexError:
                workers.append(CachingWorker(self._job, self._seeds))
            return workers[-1]

        yield from map_blocks(new_worker, texts, settings, "Encoding")
        self._kept = [worker for worker in workers[:1] if worker.cache.is_small]

    @cached_property
    def _seeds(self) -> PieceCache:
        return seeded_cache(self._job)

    @cached_property
    def _needs_whole_texts(self) -> bool:
        return self.new_piece_encoder().needs_whole_texts
