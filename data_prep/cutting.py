"""Cut a long document into blocks, and find the boilerplate to cut off a held-out document."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bpe_fast.arrays import Int64s, offsets_of
from data_prep.repeats.hashing import HashSet
from data_prep.repeats.index import Index
from data_prep.spool import Spooled

_LONG_LINE = 1000  # bytes; only a longer line is ever cut
# The bytes from which boilerplate is cut off: at either end of a document, and inside it, where a
# shorter run is more likely a well-known quotation.
_LONG_AT_AN_END, _LONG_INSIDE = 500, 4000
_LINE_START = re.compile(rb"\n(?=[^\S\n]*\S)")
_INSIDE_A_LINE = [re.compile(p) for p in (rb"[.!?;](?= \S)", rb"\S(?= \S)", rb"(?=[^\x80-\xbf])")]


def cut_at(documents: Spooled, places: Int64s) -> tuple[Spooled, Int64s]:
    """Cut documents at `places`, which are byte positions in the file that holds all their texts.

    The parts of a document that is cut have its id, followed by `#1`, `#2` and so on.

    Returns:
        The parts, and for each part the row of the document that it came from.
    """
    places = np.unique(places)
    firsts = np.searchsorted(places, documents.starts, side="right")
    n_parts = np.searchsorted(places, documents.stops) - firsts + 1
    rows = np.repeat(np.arange(len(documents)), n_parts)
    numbers = np.arange(len(rows)) - offsets_of(n_parts)[rows]
    parts, is_later = documents.take(rows), numbers > 0
    starts, stops = parts.starts.copy(), parts.stops.copy()
    starts[is_later] = stops[np.roll(is_later, -1)] = places[(firsts[rows] + numbers - 1)[is_later]]
    ids = parts.fields["id"]
    numbered = pc.binary_join_element_wise(ids, pa.array(numbers + 1).cast(pa.string()), "#")
    parts = parts.with_fields(id=pc.if_else(n_parts[rows] > 1, numbered, ids))
    return replace(parts, starts=starts, stops=stops), rows


def block_starts(documents: Spooled, index: Index, block_bytes: float) -> Int64s:
    """Return where to cut the documents into blocks of about `block_bytes`.

    The results are byte positions in `documents.file`, for `cut_at`. The cuts come near the
    passages whose hash is low. They thus follow the words and not the bytes, so two editions of a
    text are cut alike, and their blocks can be kept together.
    """
    bytes_a_passage = index.sizes.sum() / max(int(index.n_passages.sum()), 1)
    low = bytes_a_passage / block_bytes * 2.0**64
    anchors = [np.zeros(0, np.int64)]
    for hashes, rows, starts, _ in index.passages(documents.texts()):
        anchors.append((documents.starts[rows] + starts)[hashes < low])
    aims, places = np.sort(np.concatenate(anchors)), []
    for start, stop in zip(documents.starts.tolist(), documents.stops.tolist(), strict=True):
        place = start
        while stop - place > block_bytes / 2:
            following = aims[np.searchsorted(aims, place + int(block_bytes / 4)) :]
            # A text without words has no passages, so it is cut by its length.
            aim = min([*following[:1], place + int(3 * block_bytes), stop])
            place = _next_boundary(documents, int(aim), stop)
            places.append(place)
    return np.array(places, np.int64)


def _next_boundary(documents: Spooled, aim: int, stop: int) -> int:
    """Return the next line start after `aim`, or `stop`, the document's end, if that comes first.

    All three are byte positions in `documents.file`. If no line starts within 1,000 bytes, return
    the next end of a sentence, or else of a word, or else of a character.
    """
    text = documents.read(aim, min(aim + _LONG_LINE, stop))
    patterns = [_LINE_START, *(_INSIDE_A_LINE if len(text) == _LONG_LINE else [])]
    found = (pattern.search(text, int(pattern is not _LINE_START)) for pattern in patterns)
    return next((aim + match.end() for match in found if match), stop)


def long_boilerplate(documents: Spooled, index: Index, boilerplate: HashSet) -> Int64s:
    """Find the long runs of text that consist of the passages in `boilerplate`.

    Return an (n, 2) array of the bytes in `documents.file` at which each run starts and stops. A
    run is long from 500 bytes near either end of its document, and from 4,000 bytes elsewhere.
    """
    found, first_row = [], 0
    for texts in documents.texts() if len(boilerplate) else []:
        for row, spans in index.spans(pa.chunked_array([texts]), boilerplate).items():
            origin, size = documents.starts[first_row + row], texts[row].as_buffer().size
            for start, stop in spans:
                is_at_an_end = min(start, size - stop) < _LONG_AT_AN_END
                if stop - start >= (_LONG_AT_AN_END if is_at_an_end else _LONG_INSIDE):
                    found.append((origin + start, origin + stop))
        first_row += len(texts)
    return np.array(found, np.int64).reshape(-1, 2)
