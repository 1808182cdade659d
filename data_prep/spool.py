"""Collect documents in a temporary file, the spool.

Memory use thus follows the size of the largest document, and not that of the corpus.
"""

import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import islice, pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bpe_fast.arrays import Int64s, Ragged, UInt8s, offsets_of
from bpe_fast.arrow import as_arrow
from bpe_fast.errors import InputError
from data_prep.corpus import SCHEMA
from data_prep.document import Document, Entry

type Digests = NDArray[np.void]  # the first 16 bytes of each text's SHA-256

_ROWS_AT_ONCE = 4096
_TABLES_AT_ONCE = 256
_BATCH_BYTES = 1 << 23


class Spool:
    """Collects documents, with their texts in a file and their other fields in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])
        self._batches: list[pa.Table] = []
        self._n_joined = 0

    def add(self, entries: Iterable[Entry]) -> int:
        """Add the entries whose text is not just white space, and return their number.

        An entry is a pair of a document and its text as blocks of UTF-8. If reading them raises an
        error, none of them is added, and the error passes on.
        """
        n_offsets, n_batches = len(self._offsets), len(self._batches)
        written = (document for document, blocks in entries if self._write(blocks))
        try:
            while documents := list(islice(written, _ROWS_AT_ONCE)):
                self._batches.append(_table_of(documents))
        except BaseException:
            del self._offsets[n_offsets:], self._batches[n_batches:]
            self._file.seek(self._offsets[-1])
            raise
        if len(self._batches) - self._n_joined >= _TABLES_AT_ONCE:  # each costs kilobytes
            joined = pa.concat_tables(self._batches[self._n_joined :]).combine_chunks()
            self._batches[self._n_joined :] = [joined]
            self._n_joined += 1
        return len(self._offsets) - n_offsets

    def _write(self, blocks: Iterable[bytes]) -> bool:
        """Append a text unless it is only white space, and return whether it was kept."""
        size, has_text = 0, False
        for block in blocks:
            size += self._file.write(block)
            has_text = has_text or bool(block and not block.isspace())
        if has_text:
            self._offsets.append(self._offsets[-1] + size)
        elif size:
            self._file.seek(self._offsets[-1])
        return has_text

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def documents(self) -> "Spooled":
        """Finish the spool and return its documents. Nothing may be added afterwards."""
        self._file.flush()
        offsets = np.frombuffer(self._offsets, np.int64)
        fields = pa.concat_tables(self._batches).drop_columns("text").combine_chunks()
        self._batches.clear()
        return Spooled(fields, offsets[:-1], offsets[1:], self._file)


@dataclass(frozen=True)
class Spooled:
    """Documents whose texts are spans of a file, so that choosing or cutting them copies no text.

    Attributes:
        fields: Every column of the corpus but the text.
        starts: The byte of the file at which each text starts.
        stops: The byte before which each text ends.
        file: The file that holds the texts, in UTF-8.
    """

    fields: pa.Table
    starts: Int64s
    stops: Int64s
    file: IO[bytes]

    def __len__(self) -> int:
        return len(self.fields)

    @property
    def sizes(self) -> Int64s:
        """The size of each text in bytes."""
        return self.stops - self.starts

    def take(self, rows: Int64s) -> "Spooled":
        """Return the documents in these rows, in this order."""
        return Spooled(self.fields.take(rows), self.starts[rows], self.stops[rows], self.file)

    def with_fields(self, **columns: Any) -> "Spooled":
        """Return the documents with the named columns replaced."""
        fields = {name: columns.get(name, self.fields[name]) for name in self.fields.column_names}
        return replace(self, fields=pa.table(fields))

    def rewritten(self, change: Callable[[str], str]) -> "Spooled":
        """Return the documents with `change` applied to each text. The results join the file."""
        offsets = array("q", [self.file.seek(0, os.SEEK_END)])
        for _, (data, bounds) in self.batches():
            self.file.seek(offsets[-1])
            for start, stop in pairwise(bounds.tolist()):
                size = self.file.write(change(data[start:stop].decode()).encode())
                offsets.append(offsets[-1] + size)
        self.file.flush()
        places = np.frombuffer(offsets, np.int64)
        return replace(self, starts=places[:-1], stops=places[1:])

    def read(self, start: int, stop: int) -> bytes:
        """Return the file's bytes from `start` to `stop`."""
        self.file.seek(start)
        return self.file.read(stop - start)

    def batches(self) -> Iterator[tuple[int, Ragged[bytes, Int64s]]]:
        """Yield the texts in batches of a few megabytes, without cutting any text.

        Each item is the row of the batch's first text, and the texts as UTF-8 bytes with offsets.
        """
        if not len(self):
            return
        batch_of_row = (np.cumsum(self.sizes) - 1) // _BATCH_BYTES
        for first, end in pairwise([0, *np.flatnonzero(np.diff(batch_of_row)) + 1, len(self)]):
            starts, stops = self.starts[first:end], self.stops[first:end]
            gaps = np.flatnonzero(starts[1:] != stops[:-1])
            runs = map(self.read, starts[[0, *gaps + 1]], stops[[*gaps, -1]])
            yield first, Ragged(b"".join(runs), offsets_of(stops - starts))

    def tables(self) -> Iterator[pa.Table]:
        """Yield the documents as tables in the corpus' schema, a few megabytes at a time."""
        for first, texts in self.batches():
            yield _with_texts(self.fields.slice(first, len(texts.offsets) - 1), texts)

    def texts(self) -> Iterator[pa.Array]:
        """Yield the texts as Arrow arrays, a few megabytes at a time."""
        return (as_arrow(texts, pa.large_string()) for _, texts in self.batches())

    def mapped(self) -> pa.Table:
        """Return the documents as one memory-mapped table, which stays valid after the file closes.

        The texts must lie end to end in the file, as they do when spooled or rewritten.
        """
        data = np.memmap(self.file, mode="r", shape=self.stops[-1])[self.starts[0] :]
        return _with_texts(self.fields, Ragged(data, offsets_of(self.sizes)))

    def digests(self) -> Digests:
        """Return the first 16 bytes of the SHA-256 of each text."""
        digests = bytearray()
        for _, (data, offsets) in self.batches():
            for start, stop in pairwise(offsets.tolist()):
                digests += sha256(memoryview(data)[start:stop]).digest()[:16]
        return np.frombuffer(digests, "V16")


def _table_of(documents: list[Document]) -> pa.Table:
    try:
        return pa.table(list(zip(*documents, strict=True)), SCHEMA)
    except UnicodeEncodeError as error:  # in a file's name, or in a field such as the title
        raise InputError(f"{error.object[:99]!r} is not valid Unicode") from None


def _with_texts(fields: pa.Table, texts: Ragged[bytes | UInt8s, Int64s]) -> pa.Table:
    return fields.add_column(
        SCHEMA.get_field_index("text"), "text", as_arrow(texts, pa.large_string())
    )
