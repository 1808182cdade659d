"""Build a corpus: read, remove duplicates, split, audit, store."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bpe_fast import storage
from bpe_fast.storage import StrPath
from data_prep import sample, splits, tables
from data_prep.audit import Audit
from data_prep.corpus import (
    SPLITS,
    open_corpus,
    text_digests,
    text_sizes,
    with_column,
    write_corpus,
)
from data_prep.document import Document
from data_prep.formats import entries_of
from data_prep.reading import read_sources
from data_prep.settings import Settings
from data_prep.sources import find_sources
from data_prep.spool import Spool, keep_rows
from data_prep.survey import Array, Survey, held_out_overlap, survey


class Build(NamedTuple):
    corpus: pa.Table  # memory-mapped
    audit: Audit


def build_corpus(
    paths: StrPath | Sequence[StrPath], output: StrPath, *, progress: bool = False, **options: Any
) -> Build:
    """Make a corpus of files, folders, patterns, archives, `perseus:greek` or `perseus:latin`.
    The options are the fields of `Settings`."""
    settings, audit = Settings(**options), Audit()
    corpus = _read(paths, settings, audit, Path(output).absolute(), progress)
    return _store(corpus, output, settings, audit)


def build_from_texts(
    texts: Iterable[str | Mapping[str, Any]] | pa.Table, output: StrPath, **options: Any
) -> Build:
    """Turn strings, rows or an Arrow table into a corpus file. They are read once."""
    settings = Settings(**options)
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = pa.table({settings.text_column: texts})
    rows = [texts] if isinstance(texts, str) else texts
    if isinstance(texts, pa.Table):
        rows = tables.arrow_rows(texts.to_batches(), settings)
    return _build(tables.read_rows(rows, Document("row", ""), settings), output, settings, Audit())


def build_sample(output: StrPath, **options: Any) -> Build:
    """Write the Greek New Testament (27 books, 1.7 MB) as a corpus file."""
    documents = sample.sample_documents()
    audit = Audit(files_read=len(documents))
    return _build(documents, output, Settings(**options), audit, credit=sample.CREDIT)


def read_raw(
    paths: StrPath | Sequence[StrPath], *, progress: bool = False, **options: Any
) -> Build:
    """All the text of these files, not normalised and all in the training split."""
    audit = Audit()
    corpus = _read(paths, Settings(**options, normalize=False), audit, None, progress)
    return Build(with_column(corpus, "split", pa.repeat("train", len(corpus))), audit)


def _read(
    paths: StrPath | Sequence[StrPath],
    settings: Settings,
    audit: Audit,
    output: Path | None,
    progress: bool,
) -> pa.Table:
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as file:
        spool = Spool(file)
        sources = find_sources(paths, Path(scratch), settings, audit, output)
        read_sources(sources, spool, settings, audit, progress)
        return _documents_in(spool, audit)


def _build(
    documents: Iterable[Document], output: StrPath, settings: Settings, audit: Audit, **more: str
) -> Build:
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        spool.add(entries_of(documents, settings, audit.dropped))
        return _store(_documents_in(spool, audit), output, settings, audit, **more)


def _documents_in(spool: Spool, audit: Audit) -> pa.Table:
    if not len(spool):
        raise ValueError(". ".join(["found no text", *audit.left_out()[:1]]))
    return spool.table()


def _store(
    corpus: pa.Table, output: StrPath, settings: Settings, audit: Audit, **more: str
) -> Build:
    digests = text_digests(corpus)
    originals = _originals(digests, splits.split_codes(corpus))
    audit.duplicates = len(corpus) - len(originals)
    if audit.duplicates:
        corpus, digests = keep_rows(corpus, originals), digests[originals]
    found = survey(corpus)
    divided = splits.assign_splits(corpus, digests, found, settings)
    if divided is None:
        divided = splits.cut_documents(corpus, settings.held_out)
        digests, found = text_digests(divided), survey(divided)
    codes = splits.split_codes(divided)
    _complete(audit, text_sizes(divided), codes, found)
    order = np.argsort(codes, kind="stable")
    names = "\0".join(divided["id"].take(order).to_pylist()).encode()
    content = sha256(digests[order].tobytes() + codes[order].astype(np.uint8).tobytes() + names)
    header = storage.stamp(
        "corpus",
        settings={**asdict(settings), **more},
        content_hash=content.hexdigest(),
        audit=vars(audit),
    )
    write_corpus(divided, order, header, output)
    return Build(open_corpus(output), audit)


def _originals(digests: Array, given_splits: Array) -> Array:
    """The rows that are no copy of an earlier one. Those that a user put in two splits stay."""
    keys = np.column_stack([digests.view(np.uint8).reshape(-1, 16), given_splits.astype(np.uint8)])
    return np.sort(np.unique(keys.view("S17"), return_index=True)[1])


def _complete(audit: Audit, sizes: Array, codes: Array, found: Survey) -> None:
    for code, split in enumerate(SPLITS):
        audit.documents[split] = int((codes == code).sum())
        audit.bytes[split] = int(sizes[codes == code].sum())
    total = found.letters.total()
    audit.scripts = {script: count / total for script, count in found.letters.most_common()}
    audit.overlap = held_out_overlap(found, codes == splits.TRAIN, codes != splits.TRAIN)
