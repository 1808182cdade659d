"""The corpus format: one Arrow IPC file with a row for each document."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from bpe_fast import storage
from bpe_fast.storage import StrPath

SPLITS = ("train", "validation", "test")


class Document(NamedTuple):
    id: str
    text: str
    split: str = "train"
    group: str = ""  # documents that share one share a split
    author: str | None = None
    title: str | None = None
    language: str | None = None
    source: str | None = None


SCHEMA = pa.schema(
    (name, pa.large_string() if name == "text" else pa.string()) for name in Document._fields
)


def to_table(documents: Sequence[Document], **settings: Any) -> pa.Table:
    """The documents with a header: the settings, and a hash of the ids, splits and texts."""
    digest = hashlib.sha256()
    for document in documents:
        for field in (document.id, document.split, document.text):
            content = field.encode()
            digest.update(b"%d:" % len(content))
            digest.update(content)
    table = pa.table([list(column) for column in zip(*documents, strict=True)], SCHEMA)
    header = storage.stamp("corpus", settings=settings, content_hash=digest.hexdigest())
    return storage.with_header(table, header)


def open_corpus(path: StrPath) -> pa.Table:
    """Memory-map a corpus file."""
    return storage.read_arrow(path, "corpus")


def split_of(corpus: pa.Table, split: str) -> pa.Table:
    """The rows of one split. Where they are adjacent, as in any built corpus, nothing is copied."""
    rows = [row for row, name in enumerate(corpus["split"].to_pylist()) if name == split]
    if not rows:
        raise ValueError(f"the corpus has no {split} split")
    adjacent = rows[-1] - rows[0] + 1 == len(rows)
    return corpus.slice(rows[0], len(rows)) if adjacent else corpus.take(rows)
