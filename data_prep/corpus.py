"""Read and write the corpus format: one Arrow IPC file with a row for each document."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrow import strings_of
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from data_prep import perseus
from data_prep.document import Document

SPLITS = ("train", "validation", "test")


SCHEMA = pa.schema(
    (name, pa.large_string() if name == "text" else pa.string()) for name in Document._fields
)


def open_corpus(path: StrPath) -> pa.Table:
    """Open a corpus file as a memory-mapped Arrow table, without reading its text into memory.

    Args:
        path: A file that `build_corpus` or the command `bpe-fast corpus` wrote.

    Returns:
        A table with a row for each document, and the string columns `id`, `text`, `split`, `group`,
        `author`, `title`, `language`, `source` and `urn`.

    Raises:
        InputError: If the file is not a corpus.

    Example:
        >>> import data_prep
        >>> _ = data_prep.build_from_texts([f"Letter {n:03}." for n in range(100)], "c.arrow")
        >>> corpus = data_prep.open_corpus("c.arrow")
        >>> len(corpus), corpus.column_names[:3]
        (100, ['id', 'text', 'split'])
    """
    if not storage.is_arrow_of(path, "corpus"):
        Path(path).stat()  # which says so, if it is not there
        raise InputError(f"{path} is not a bpe-fast corpus file: make one with `bpe-fast corpus`")
    return storage.read_arrow(path, "corpus")


def content_hash(parts: Iterable[pa.Table]) -> str:
    """Return a hash of every cell of a corpus, however its rows are divided into parts."""
    digests = {(name, kind): sha256() for name in SCHEMA.names for kind in ("sizes", "bytes")}
    for part in parts:
        for name in set(SCHEMA.names) & set(part.column_names):
            for chunk in filter(len, part[name].cast(pa.large_string()).chunks):
                digests[name, "sizes"].update(pc.binary_length(chunk).fill_null(-1).to_numpy())
                cells = chunk.drop_null() if chunk.null_count else chunk
                digests[name, "bytes"].update(strings_of(cells).values.data)
    return sha256(b"".join(digest.digest() for digest in digests.values())).hexdigest()


def with_true_hash(corpus: pa.Table) -> pa.Table:
    """Return the corpus with the hash of its present rows in its header.

    The stored hash may be out of date, since Arrow keeps the header when a table is edited.
    """
    header = {**storage.header_of(corpus), "content_hash": content_hash([corpus])}
    return storage.with_header(corpus, header)


def write_corpus(parts: Iterable[pa.Table], header: Any, path: StrPath) -> None:
    """Write the rows of some tables as one corpus file, atomically, with `header` as metadata."""
    storage.write_arrow(storage.with_header(SCHEMA.empty_table(), header), path, parts)


def split_of(corpus: pa.Table, split: str) -> pa.Table:
    """Return the rows of one split of a corpus.

    Where the rows are adjacent, as in any corpus that this package built, nothing is copied.

    Args:
        corpus: A table with a `split` column, such as `open_corpus` returns.
        split: `train`, `validation` or `test`.

    Returns:
        A table with the same columns.

    Raises:
        InputError: If the split has no rows.

    Example:
        >>> import data_prep
        >>> texts = [f"Letter {n:03}." for n in range(100)]
        >>> corpus, _ = data_prep.build_from_texts(texts, "c.arrow")
        >>> len(data_prep.split_of(corpus, "test"))
        5
    """
    rows = np.flatnonzero(pc.equal(corpus["split"], split).to_numpy())
    if not len(rows):
        raise InputError(f"the corpus has no {split} split: give some rows that split, or none")
    adjacent = rows[-1] - rows[0] + 1 == len(rows)
    return corpus.slice(rows[0], len(rows)) if adjacent else corpus.take(rows)


def collections_of(documents: pa.Table) -> pa.ChunkedArray:
    """Return, for rows of a corpus, the name of the collection that each one's file belongs to.

    A collection is one input of the build, such as a folder or an archive. The header's entry
    `collections` has their names by the path with which their `source` starts. A row's name is null
    if it has no source, or if neither the header nor a `perseus:` source gives one.
    """
    listed = (storage.header_of(documents) or {}).get("collections", {})
    by_path = {source: source for source in perseus.SOURCES} | listed
    paths = pc.binary_join_element_wise(documents["source"].cast(pa.string()), "", "/")
    names = pa.chunked_array([pa.nulls(len(documents), pa.string())])
    for path in sorted(by_path, key=len):  # so that a folder inside another one wins
        names = pc.if_else(pc.starts_with(paths, path and f"{path}/"), by_path[path], names)
    return names
