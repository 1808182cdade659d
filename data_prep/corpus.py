"""The corpus format: one Arrow IPC file with a row for each document."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.storage import StrPath
from data_prep.document import Document

SPLITS = ("train", "validation", "test")


SCHEMA = pa.schema(
    (name, pa.large_string() if name == "text" else pa.string()) for name in Document._fields
)


def open_corpus(path: StrPath) -> pa.Table:
    """Memory-map a corpus file."""
    if not storage.is_arrow_of(path, "corpus"):
        Path(path).stat()  # which says so, if it is not there
        raise ValueError(f"{path} is not a bpe-fast corpus file: make one with `bpe-fast corpus`")
    return storage.read_arrow(path, "corpus")


def write_corpus(parts: Iterable[pa.Table], header: Any, path: StrPath) -> None:
    storage.write_arrow(storage.with_header(SCHEMA.empty_table(), header), path, parts)


def split_of(corpus: pa.Table, split: str) -> pa.Table:
    """The rows of one split. Where they are adjacent, as in any built corpus, nothing is copied."""
    rows = np.flatnonzero(pc.equal(corpus["split"], split).to_numpy())
    if not len(rows):
        raise ValueError(f"the corpus has no {split} split: give some rows that split, or none")
    adjacent = rows[-1] - rows[0] + 1 == len(rows)
    return corpus.slice(rows[0], len(rows)) if adjacent else corpus.take(rows)
