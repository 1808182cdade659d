"""The corpus format: one Arrow IPC file with a row for each document."""

from hashlib import sha256
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bpe_fast import storage
from bpe_fast.storage import StrPath
from data_prep.document import Document

SPLITS = ("train", "validation", "test")

_BATCH_BYTES = 1 << 23


SCHEMA = pa.schema(
    (name, pa.large_string() if name == "text" else pa.string()) for name in Document._fields
)


def open_corpus(path: StrPath) -> pa.Table:
    """Memory-map a corpus file."""
    return storage.read_arrow(path, "corpus")


def write_corpus(corpus: pa.Table, rows: NDArray[Any], header: Any, path: StrPath) -> None:
    """Write these rows in this order, a few at a time."""
    schema = storage.with_header(SCHEMA.empty_table(), header).schema
    batch_of_row = np.cumsum(text_sizes(corpus)[rows]) // _BATCH_BYTES
    with storage.atomic_file(path) as temporary, pa.ipc.new_file(str(temporary), schema) as writer:
        for batch in np.split(rows, np.flatnonzero(np.diff(batch_of_row)) + 1):
            writer.write_table(corpus.take(batch))


def split_of(corpus: pa.Table, split: str) -> pa.Table:
    """The rows of one split. Where they are adjacent, as in any built corpus, nothing is copied."""
    rows = np.flatnonzero(pc.equal(corpus["split"], split).to_numpy())
    if not len(rows):
        raise ValueError(f"the corpus has no {split} split")
    adjacent = rows[-1] - rows[0] + 1 == len(rows)
    return corpus.slice(rows[0], len(rows)) if adjacent else corpus.take(rows)


def with_column(corpus: pa.Table, name: str, values: Any) -> pa.Table:
    return corpus.set_column(corpus.column_names.index(name), name, values)


def take_rows(corpus: pa.Table, rows: Any, texts: pa.LargeStringArray) -> pa.Table:
    """These rows with other texts. The old texts are not touched."""
    return with_column(with_column(corpus, "text", pa.nulls(len(corpus))).take(rows), "text", texts)


def text_buffers(corpus: pa.Table) -> tuple[NDArray[Any], NDArray[Any]]:
    """Views of a spooled table, in which text t is `data[offsets[t] : offsets[t + 1]]`."""
    (texts,) = corpus["text"].chunks
    _, offsets, data = texts.buffers()
    return np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)


def text_sizes(corpus: pa.Table) -> NDArray[Any]:
    return np.diff(text_buffers(corpus)[1])


def text_digests(corpus: pa.Table) -> NDArray[Any]:
    """16 bytes of SHA-256 for each document's text."""
    (data, offsets), digests = text_buffers(corpus), bytearray()
    for start, stop in pairwise(offsets):
        digests += sha256(data[start:stop].data).digest()[:16]
    return np.frombuffer(digests, "V16")
