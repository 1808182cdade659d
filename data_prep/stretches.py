"""Process any amount of text in stretches: portions that fit a processor's cache."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bpe_fast.arrays import Int64s, UInt32s
from bpe_fast.arrow import strings_of

_STRETCH_BYTES = 1 << 19
_LOOKAHEAD_BYTES = 1 << 12
_ITEMS_AT_ONCE = 16
# Where a long document is cut, from best to worst: at a line, a word or a character.
_PLACES_TO_CUT = [re.compile(pattern) for pattern in (rb"\n", rb" ", rb"[^\x80-\xbf]")]


class Stretch(NamedTuple):
    """Several whole documents with a line end between each two, or a part of one long document.

    Attributes:
        data: The text, as UTF-8.
        own_bytes: How much of `data` belongs to this stretch. The rest is the start of the next
            stretch, so that a passage that begins here can be read to its end.
        first_row: The row of the first document.
        starts: Where each document starts in `data`. It is negative for a document that began in an
            earlier stretch.
    """

    data: bytes
    own_bytes: int
    first_row: int
    starts: Int64s

    def own_text(self) -> str:
        """Return the text without the part that belongs to the next stretch."""
        return self.data[: self.own_bytes].decode()


def stretches(chunks: Iterable[pa.Array]) -> Iterator[Stretch]:
    """Yield stretches that cover the documents in these Arrow arrays of strings, in order."""
    first_row = 0
    for chunk in filter(len, chunks):
        (data, offsets), row = strings_of(chunk), 0
        while row < len(chunk):
            end = int(np.searchsorted(offsets, offsets[row] + _STRETCH_BYTES, side="right")) - 1
            if end == row:
                yield from _parts_of(data[offsets[row] : offsets[row + 1]].data, first_row + row)
            else:
                starts = offsets[row:end] - offsets[row]
                texts = data[offsets[row] : offsets[end]]
                joined = np.insert(texts, starts[1:], ord("\n")).tobytes()
                yield Stretch(joined, len(joined), first_row + row, starts + np.arange(end - row))
            row = max(end, row + 1)
        first_row += len(chunk)


def _parts_of(text: memoryview, row: int) -> Iterator[Stretch]:
    """Yield the stretches of one document that is too long for a single stretch.

    `text` is the document in UTF-8, and `row` is its number among all the documents.
    """
    start = 0
    while start < len(text):
        stop = _cut_after(text, start + _STRETCH_BYTES)
        data = bytes(text[start : _cut_after(text, stop + _LOOKAHEAD_BYTES)])
        yield Stretch(data, stop - start, row, np.array([-start]))
        start = stop


def _cut_after(text: memoryview, place: int) -> int:
    """Return a byte position at or soon after `place` at which to cut a UTF-8 text.

    It is that of a newline within 4 KB, or else of a space, or else the start of a character. If
    the text ends first, it is the text's length.
    """
    found = (pattern.search(text, place, place + _LOOKAHEAD_BYTES) for pattern in _PLACES_TO_CUT)
    return next((match.start() for match in found if match), len(text))


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `work(item)` for each item in order, on two threads, holding few items at a time."""
    waiting = iter(items)
    with ThreadPoolExecutor(2) as pool:  # more would only wait for the GIL
        while batch := list(islice(waiting, _ITEMS_AT_ONCE)):
            yield from pool.map(work, batch)


def code_points(text: str) -> UInt32s:
    """Return the code point of each character, as a read-only array."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def character_counts(text: str) -> Counter[str]:
    """Return how often each character occurs in a text."""
    counts = np.bincount(code_points(text))
    return Counter({chr(point): int(counts[point]) for point in np.flatnonzero(counts).tolist()})
