"""Build a corpus: read the documents, remove duplicates, split, audit and store them."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast import storage
from bpe_fast.arrays import Bools, Int64s, UInt8s
from bpe_fast.errors import InputError
from bpe_fast.storage import StrPath
from data_prep import containers, sample, splits, tables
from data_prep.audit import Audit
from data_prep.corpus import SPLITS, collections_of, content_hash, open_corpus, write_corpus
from data_prep.document import Document
from data_prep.drawing import TRAIN, UNDECIDED
from data_prep.folds import folded_form
from data_prep.formats import entries_of
from data_prep.grouping import groups_by, perseus_works
from data_prep.languages import UNKNOWN
from data_prep.line_filter import without_lines
from data_prep.reading import read_sources
from data_prep.repeats.index import Index, indexed
from data_prep.settings import Settings
from data_prep.sources import find_sources
from data_prep.spelling import spelling_of
from data_prep.spool import Digests, Spool, Spooled
from data_prep.survey import survey


class Build(NamedTuple):
    """A corpus that was just built, with the report on it.

    Attributes:
        corpus: A memory-mapped table with a row for each document.
        audit: What was read, dropped and left out. Print it for a summary.
    """

    corpus: pa.Table
    audit: Audit


def build_corpus(
    paths: StrPath | Iterable[StrPath], output: StrPath, *, progress: bool = False, **options: Any
) -> Build:
    """Read files, clean and split their text, and write it as a corpus file.

    Exact duplicates are removed, and documents that overlap are kept in one split. A broken file is
    left out and named in the audit, unless `strict` is set.

    Args:
        paths: One or more files, folders, glob patterns or archives. `perseus:greek` and
            `perseus:latin` download the texts of the Perseus Digital Library.
        output: The corpus file to write. It may replace an earlier corpus, but no other file.
        progress: Whether to show a progress bar on a terminal.
        **options: Any fields of `Settings`.

    Returns:
        The memory-mapped corpus and its audit, as a named tuple `(corpus, audit)`.

    Raises:
        InputError: If an option is invalid, or there is too little text for three splits.

    Example:
        >>> from pathlib import Path
        >>> import data_prep
        >>> _ = Path("poem.txt").write_text("".join(f"This is line {n}.\\n" for n in range(2000)))
        >>> corpus, audit = data_prep.build_corpus("poem.txt", "poem.arrow", held_out=0.1)
        >>> audit.files_read, corpus["split"].unique().to_pylist()
        (1, ['train', 'validation', 'test'])
    """
    settings, audit = Settings(**options), Audit()
    with _spool(output) as spool:
        collections = _read(paths, spool, settings, audit, progress)
        return _store(_documents_in(spool, settings, audit), output, settings, audit, collections)


def build_from_texts(
    texts: Iterable[str | Mapping[str, Any]] | pa.Table, output: StrPath, **options: Any
) -> Build:
    """Clean and split texts that Python holds or generates, and write them as a corpus file.

    Args:
        texts: The documents, as an iterable of strings or of rows (dictionaries), an Arrow table or
            array, or a data frame. It is read once, so a generator will do. Besides its text, a row
            may give `id`, `split`, `group`, `author`, `title`, `language` and `urn`.
        output: The corpus file to write. It may replace an earlier corpus, but no other file.
        **options: Any fields of `Settings`.

    Returns:
        The memory-mapped corpus and its audit, as a named tuple `(corpus, audit)`.

    Example:
        >>> import data_prep
        >>> texts = (f"Letter number {n:03}." for n in range(100))
        >>> data_prep.build_from_texts(texts, "letters.arrow").audit.documents
        {'train': 90, 'validation': 5, 'test': 5}
    """
    settings = Settings(**options)
    if isinstance(texts, Mapping):
        raise TypeError("give a dictionary's values, or make it a table with pyarrow.table")
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = pa.table({settings.text_column: texts})
    elif hasattr(texts, "columns") and hasattr(texts, "__arrow_c_stream__"):  # a data frame
        try:
            texts = pa.table(texts)
        except (ValueError, pa.ArrowTypeError) as error:  # mixed types, or a repeated column name
            raise InputError(f"cannot read the data frame as a table: {error}") from error
    rows = [texts] if isinstance(texts, str) else texts
    if isinstance(texts, pa.Table):
        rows = tables.arrow_rows(texts.schema, texts.to_batches(), settings)
    documents = tables.read_rows(rows, Document("row", ""), settings)
    return _build(documents, output, settings, Audit(), {})


def build_sample(output: StrPath, **options: Any) -> Build:
    """Write the Greek New Testament (27 books, 1.7 MB) as a corpus file, without a download.

    Args:
        output: The corpus file to write. It may replace an earlier corpus, but no other file.
        **options: Any fields of `Settings`.

    Returns:
        The memory-mapped corpus and its audit, as a named tuple `(corpus, audit)`.

    Example:
        >>> import data_prep
        >>> data_prep.build_sample("sample.arrow").audit.files_read
        27
    """
    documents = sample.sample_documents()
    audit, collections = Audit(files_read=len(documents)), {"": sample.NAME}
    return _build(documents, output, Settings(**options), audit, collections, credit=sample.CREDIT)


def read_raw(
    paths: StrPath | Iterable[StrPath], *, progress: bool = False, **options: Any
) -> Build:
    """Read all the text of some files into a table, without normalising, splitting or storing it.

    Files are parsed as `build_corpus` parses them. Duplicates stay, and every document is put in
    the training split.

    Args:
        paths: One or more files, folders, glob patterns, archives or `perseus:` sources.
        progress: Whether to show a progress bar on a terminal.
        **options: Any fields of `Settings` except `normalize`.

    Returns:
        The table, which is mapped from a temporary file, and an audit of the reading, as a named
        tuple `(corpus, audit)`.

    Example:
        >>> from pathlib import Path
        >>> import data_prep
        >>> _ = Path("a.xml").write_text("<TEI><text>arma <note>sic</note> cano</text></TEI>")
        >>> data_prep.read_raw("a.xml").corpus["text"].to_pylist()
        ['arma cano']
    """
    settings, audit = Settings(**options, normalize=False), Audit()
    with _spool() as spool:
        _read(paths, spool, settings, audit, progress)
        documents = _folded(_documents_in(spool, settings, audit), settings, audit)
        fields, train = documents.fields, pa.repeat("train", len(documents))
        groups = pc.coalesce(fields["group"], perseus_works(fields["source"]))
        return Build(documents.with_fields(split=train, group=groups).mapped(), audit)


@contextmanager
def _spool(output: StrPath | None = None) -> Iterator[Spool]:
    """Give an empty `Spool`, a temporary store of documents, for the length of a `with` block.

    If `output` is given and is an existing file other than a corpus, raise `InputError` first.
    """
    if output is not None:
        storage.check_replaceable(output, "corpus", partial(storage.is_arrow_of, kind="corpus"))
    with containers.explaining_a_full_disk(), tempfile.TemporaryFile() as file:
        yield Spool(file)


def _read(
    paths: StrPath | Iterable[StrPath],
    spool: Spool,
    settings: Settings,
    audit: Audit,
    progress: bool,
) -> dict[str, str]:
    """Read the files into the spool, and return the names of their collections by path."""
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    with tempfile.TemporaryDirectory() as scratch:
        sources, collections = find_sources(paths, Path(scratch), settings, audit)
        read_sources(sources, spool, settings, audit, progress)
    return collections


def _build(
    documents: Iterable[Document],
    output: StrPath,
    settings: Settings,
    audit: Audit,
    collections: dict[str, str],
    **more: str,
) -> Build:
    if isinstance(settings.label_language, Mapping):
        raise InputError(
            "these texts are in no files, so label them with one language, not by path"
        )
    with _spool(output) as spool:
        spool.add(entries_of(documents, settings, audit.dropped, settings.label_language))
        spooled = _documents_in(spool, settings, audit)
        return _store(spooled, output, settings, audit, collections, **more)


def _documents_in(spool: Spool, settings: Settings, audit: Audit) -> Spooled:
    """Return the spool's documents after `drop_lines` and `group_by` have been applied."""
    if not len(spool):
        raise InputError(". ".join(["found no text", *audit.left_out()[:1]]))
    documents = spool.documents()
    if settings.drop_lines and not len(documents := without_lines(documents, settings, audit)):
        raise InputError("found no text but the lines that --drop-lines matches")
    if settings.group_by:
        documents = documents.with_fields(group=groups_by(settings.group_by, documents.fields))
    return documents


def _folded(documents: Spooled, settings: Settings, audit: Audit) -> Spooled:
    if not settings.fold:
        return documents
    audit.unfolded_bytes = int(documents.sizes.sum())
    return documents.rewritten(partial(folded_form, fold=settings.fold))


def _store(
    documents: Spooled,
    output: StrPath,
    settings: Settings,
    audit: Audit,
    collections: dict[str, str],
    **more: str,
) -> Build:
    """Remove duplicates, assign splits, fold, complete the audit and write the corpus file.

    Folding comes last, so that it changes nothing but the text. `collections` is for the header,
    and `more` has further entries for the settings there, such as a `credit`.
    """
    if settings.division and not pc.any(pc.match_substring(documents.fields["id"], "#")).as_py():
        raise InputError(f"no TEI division has the name, type or subtype {settings.division!r}")
    has_given_groups = documents.fields["group"].null_count < len(documents)
    digests = documents.digests()
    originals = _originals(digests, splits.split_codes(documents))
    audit.duplicates = len(documents) - len(originals)
    documents, digests = documents.take(originals), digests[originals]
    with indexed(documents.texts, documents.sizes) as index:
        documents, audit.held_out = splits.assign_splits(documents, digests, index, settings)
        is_cut = len(documents) > len(digests)
        with indexed(documents.texts, documents.sizes) if is_cut else nullcontext(index) as final:
            audit.overlap = _overlap(final, splits.split_codes(documents) == TRAIN)
    del index, final  # whose tables are as large as all the other fields together
    documents = documents.take(np.argsort(splits.split_codes(documents), kind="stable"))
    _survey(documents, audit)
    documents = _folded(documents, settings, audit)
    _describe(documents, collections, audit)
    header = storage.stamp(
        "corpus",
        settings={**asdict(settings), **more},
        content_hash=content_hash(documents.tables()),
        audit=vars(audit),
        has_given_groups=has_given_groups,
        collections=collections,
    )
    write_corpus(documents.tables(), header, output)
    return Build(open_corpus(output), audit)


def _originals(digests: Digests, given_splits: UInt8s) -> Int64s:
    """Return, in order, the rows of the documents to keep when exact duplicates are removed.

    `digests` has a hash of each text, and `given_splits` the code of the split that the user gave
    it, or `UNDECIDED`. The first copy of a text in each given split stays. If no copy has a split,
    the first one stays.
    """
    texts = np.unique(digests.view("S16"), return_inverse=True)[1]
    is_placed = given_splits != UNDECIDED
    firsts = np.unique(4 * texts + given_splits, return_index=True)[1]
    return np.sort(firsts[is_placed[firsts] | ~np.isin(texts[firsts], texts[is_placed])])


def _overlap(index: Index, is_train: Bools) -> float | None:
    """Return the share of held-out passages that occur in training, or None if there are none.

    `is_train` says, for each document of the index, whether it is in the training split.
    """
    n_held_out = index.n_passages[~is_train].sum()
    return (
        float(index.count_repeated(is_train)[~is_train].sum() / n_held_out) if n_held_out else None
    )


def _survey(documents: Spooled, audit: Audit) -> None:
    """Fill in what the audit says of the text as it was read, which is what a user can mend."""
    letters, audit.impossible_spellings, audit.repeated_lines = survey(documents.texts)
    audit.scripts = {script: count / letters.total() for script, count in letters.most_common()}


def _describe(documents: Spooled, collections: dict[str, str], audit: Audit) -> None:
    """Fill in what the audit says of the stored text: its splits, languages and collections."""
    codes = splits.split_codes(documents)
    for code, split in enumerate(SPLITS):
        audit.documents[split] = int((codes == code).sum())
        audit.bytes[split] = int(documents.sizes[codes == code].sum())
    fields = storage.with_header(documents.fields, {"collections": collections})
    for language, _, n_bytes in _by_size(fields["language"].fill_null(UNKNOWN), documents.sizes):
        audit.languages[language] = n_bytes / sum(audit.bytes.values())
    names = collections_of(fields).fill_null("all text")
    for name, rows, n_bytes in _by_size(names, documents.sizes):
        audit.spelling[name] = {"bytes": n_bytes, **spelling_of(documents.take(rows).texts())}


def _by_size(names: pa.ChunkedArray, sizes: Int64s) -> Iterator[tuple[str, Int64s, int]]:
    """Yield each distinct name with its rows and the sum of their `sizes`, the largest first."""
    table = pa.table({"name": names, "row": np.arange(len(sizes)), "size": sizes})
    sums = table.group_by("name", False).aggregate([("row", "list"), ("size", "sum")])
    sums = sums.sort_by([("size_sum", "descending")])
    for name, rows, size in zip(sums["name"], sums["row_list"], sums["size_sum"], strict=True):
        yield name.as_py(), rows.values.to_numpy(), size.as_py()
