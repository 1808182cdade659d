"""Share documents out among the training, validation and test splits."""

import hashlib
from collections import Counter
from collections.abc import Iterator

from data_prep.corpus import SPLITS, Document

_HELD_OUT = SPLITS[1:]
_MOST_OVER = 1.1  # times its share that a held-out split may reach
_LEAST = 0.5  # times its share, below which whole groups will not do


def assign_splits(documents: list[Document], held_out: float, seed: int) -> list[Document]:
    """Give validation and test each about `held_out` of the bytes, and order the documents by
    split. Groups stay whole, unless there are too few: then documents are cut at line ends."""
    sizes: Counter[str] = Counter()
    for document in documents:
        sizes[document.group] += len(document.text.encode())
    if split_of := _by_group(sizes, held_out * sizes.total(), seed):
        documents = [d._replace(split=split_of.get(d.group, "train")) for d in documents]
    else:
        documents = [part for document in documents for part in _cut(document, held_out)]
    if {document.split for document in documents} != set(SPLITS):
        raise ValueError("too little text for three splits: it takes more documents or more lines")
    return sorted(documents, key=lambda document: SPLITS.index(document.split))


def _by_group(sizes: Counter[str], share: float, seed: int) -> dict[str, str] | None:
    """The split of each held-out group."""
    shuffled = sorted(sizes, key=lambda group: hashlib.sha256(f"{seed} {group}".encode()).digest())
    split_of: dict[str, str] = {}
    for split in _HELD_OUT:
        taken = 0
        for group in shuffled:
            if (
                taken < share
                and group not in split_of
                and taken + sizes[group] <= _MOST_OVER * share
            ):
                split_of[group] = split
                taken += sizes[group]
        if taken < _LEAST * share:
            return None
    return split_of


def _cut(document: Document, held_out: float) -> Iterator[Document]:
    """The document in three parts, or whole if it has fewer than three lines."""
    text = document.text
    test_start = _line_start(text, len(text), held_out * len(text))
    validation_start = _line_start(text, test_start, held_out * len(text))
    if not text[:validation_start].strip():
        yield document
        return
    parts = text[:validation_start], text[validation_start:test_start], text[test_start:]
    for split, part in zip(SPLITS, parts, strict=True):
        name = f"{document.id}#{split}"
        yield document._replace(id=name, text=part, split=split, group=name)


def _line_start(text: str, stop: int, length: float) -> int:
    """The start of a line, at least `length` characters of text before `stop`."""
    return text.rfind("\n", 0, max(len(text[:stop].rstrip()) - int(length), 0)) + 1
