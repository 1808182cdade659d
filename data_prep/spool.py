"""Documents collected on disk, so that memory does not grow with their text."""

import tempfile
from array import array
from collections.abc import Iterable
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from data_prep.corpus import SCHEMA, take_rows, text_buffers, with_column
from data_prep.document import Entry

_ROWS_AT_ONCE = 4096


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])
        self._batches: list[pa.Table] = []

    def add(self, entries: Iterable[Entry]) -> int:
        """Add those that have text, and return their number. After an error none is added."""
        n_offsets, n_batches = len(self._offsets), len(self._batches)
        written = (document for document, blocks in entries if self._write(blocks))
        try:
            while documents := list(islice(written, _ROWS_AT_ONCE)):
                self._batches.append(pa.table(list(zip(*documents, strict=True)), SCHEMA))
        except BaseException:
            del self._offsets[n_offsets:], self._batches[n_batches:]
            self._file.seek(self._offsets[-1])
            raise
        return len(self._offsets) - n_offsets

    def _write(self, blocks: Iterable[bytes]) -> bool:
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

    def table(self) -> pa.Table:
        """The documents, with their text memory-mapped. It outlives the file's closing."""
        texts = _mapped_texts(self._file, self._offsets)
        return with_column(pa.concat_tables(self._batches).combine_chunks(), "text", texts)


def keep_rows(corpus: pa.Table, rows: NDArray[Any]) -> pa.Table:
    """`corpus.take(rows)` for a spooled table, with the text on disk again."""
    data, offsets = text_buffers(corpus)
    with tempfile.TemporaryFile() as file:
        file.writelines(data[offsets[row] : offsets[row + 1]].data for row in rows)
        texts = _mapped_texts(file, np.append(0, np.cumsum(np.diff(offsets)[rows])))
    return take_rows(corpus, rows, texts)


def _mapped_texts(file: IO[bytes], offsets: Any) -> pa.LargeStringArray:
    file.flush()
    data = pa.py_buffer(np.memmap(file, mode="r", shape=offsets[-1]))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), data)
