"""Find the files that a user means, and read each as a document."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bpe_fast.storage import StrPath
from data_prep import perseus
from data_prep.corpus import Document
from data_prep.decoding import decode
from data_prep.languages import language_code
from data_prep.tei import read_tei

_TEI_SUFFIXES = (".xml", ".tei")
_TEXT_SUFFIXES = (".txt", ".text", "")
_UNREAD_FORMATS = (".html", ".htm", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".arrow")


class Source(NamedTuple):
    path: Path
    name: str  # its path from the folder that all the inputs share
    was_named: bool  # by the user, and not just found in a folder


class Skipped(NamedTuple):
    name: str
    reason: str
    is_fault: bool = False


def find_sources(paths: Sequence[StrPath]) -> list[Source]:
    """Each file once, in an order that does not depend on that of `paths`."""
    if not paths:
        raise ValueError("name at least one file or folder")
    roots = [Path(path).resolve() for path in paths]
    for root in roots:
        root.stat()
    base = os.path.commonpath([root if root.is_dir() else root.parent for root in roots])
    files = sorted({file for root in roots for file in _files_under(root)})
    named = set(roots)
    return [Source(file, file.relative_to(base).as_posix(), file in named) for file in files]


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in path.iterdir():
        if not entry.name.startswith(".") and entry.name != perseus.CATALOGUE_FILE:
            yield from _files_under(entry)


def read_source(source: Source, language: str | None, encoding: str) -> Document | Skipped:
    """`language` picks TEI files. Without it, a Perseus folder gives no translations."""
    suffix = source.path.suffix.lower()
    edition = perseus.edition_of(source.path.name)
    wanted = language and language_code(language)
    if not source.was_named:
        if suffix not in _TEI_SUFFIXES + _TEXT_SUFFIXES:
            return Skipped(source.name, "neither .txt nor .xml")
        if edition and edition.is_translation and not wanted:
            return Skipped(source.name, "a translation")
    document = Document(source.name, "", group=source.name, source=source.name)
    if edition:
        document = document._replace(group=edition.work, language=edition.language)
    try:
        if not (wanted and edition and edition.language != wanted):
            document = _read(source.path, encoding, document)
    except (ValueError, OSError) as error:
        return Skipped(source.name, str(error), is_fault=True)
    if wanted and document.language not in (wanted, None):
        return Skipped(source.name, "another language")
    return document if document.text.strip() else Skipped(source.name, "no text")


def _read(path: Path, encoding: str, document: Document) -> Document:
    suffix = path.suffix.lower()
    if suffix in _UNREAD_FORMATS:
        raise ValueError(f"{suffix} files are not read: give plain text or TEI")
    if suffix in _TEI_SUFFIXES:
        return read_tei(path.read_bytes(), encoding, document)
    return document._replace(text=decode(path.read_bytes(), encoding))
