"""The types that file readers take and return.

This module imports little, so that the processes that read files start fast.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Source(NamedTuple):
    """A file to be read.

    Attributes:
        name: The file's path from the folder that all the inputs share.
        path: Where the file is, which for a member of an archive is a temporary folder.
        was_named: Whether the user named the file itself, and not just a folder that holds it.
        language: The code with which its documents are labelled if they state no language.
    """

    name: str
    path: Path
    was_named: bool
    language: str | None = None


class Document(NamedTuple):
    """One row of a corpus: a text, and what is known about it.

    A reader is given a `blank` document, which has no text but holds what the file's name says, and
    returns copies of it that are filled in.

    Attributes:
        id: The document's name, by default that of its file and its place there.
        text: The text itself.
        split: `train`, `validation` or `test`, or None until it is decided.
        group: A name shared by documents that must be in the same split.
        author: The author, if the file gives one.
        title: The title, if the file gives one.
        language: A code such as `grc`, `lat` or `eng`, if the language is known.
        source: The name of the file that the document came from.
        urn: The Canonical Text Services (CTS) name of the edition, as Perseus uses it.
    """

    id: str
    text: str
    split: str | None = None
    group: str | None = None
    author: str | None = None
    title: str | None = None
    language: str | None = None
    source: str | None = None
    urn: str | None = None


Entry = tuple[Document, Iterable[bytes]]  # a document without its text, and the text in blocks
