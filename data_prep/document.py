"""What readers are given and what they return. It is light, so their processes start fast."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Source(NamedTuple):
    name: str  # its path from the folder that all the inputs share
    path: Path
    was_named: bool  # by the user, and not just found in a folder


class Document(NamedTuple):
    id: str
    text: str
    split: str | None = None
    group: str | None = None  # documents that share one share a split
    author: str | None = None
    title: str | None = None
    language: str | None = None
    source: str | None = None
    urn: str | None = None


Entry = tuple[Document, Iterable[bytes]]  # a document without its text, and the text in blocks
