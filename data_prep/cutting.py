"""Cut documents at line ends, for corpora with too few to hold out whole."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from data_prep.corpus import SPLITS
from data_prep.spool import Array, Spooled

_FIRST_TO_LAST_TEXT = re.compile(rb"\S(?:.*\S)?", re.DOTALL)  # unlike strip, it copies nothing


def cut_documents(documents: Spooled, may_cut: Array, held_out: float) -> Spooled:
    """Hold out the last lines of those that may be cut and have three. The rest is for training."""
    parts = []  # row, id, group, split, start, stop
    for row, fields in enumerate(documents.fields.select(["id", "group"]).to_pylist()):
        start, stop = documents.starts[row], documents.stops[row]
        text = documents.read(start, stop) if may_cut[row] else b""
        test = _line_start(text, len(text), held_out * len(text))
        validation = _line_start(text, test, held_out * len(text))
        if not validation:
            parts.append((row, fields["id"], fields["group"], "train", start, stop))
            continue
        spans = pairwise([start, start + validation, start + test, stop])
        for split, span in zip(SPLITS, spans, strict=True):
            parts.append(
                (row, f"{fields['id']}#{split}", f"{fields['group']}#{split}", split, *span)
            )
    rows, ids, groups, splits, starts, stops = map(np.array, zip(*parts, strict=True))
    cut = documents.take(rows).with_fields(id=ids, group=groups, split=splits)
    return replace(cut, starts=starts, stops=stops)


def _line_start(text: bytes, stop: int, length: float) -> int:
    """The start of a line about `length` bytes before `stop`, with text on both sides; else 0."""
    found = _FIRST_TO_LAST_TEXT.search(text, 0, stop)
    first, last = found.span() if found else (0, 0)
    aim = min(max(stop - int(length), first), last)
    around = (text.rfind(b"\n", first, aim) + 1, text.find(b"\n", aim, last) + 1)
    return min(filter(None, around), key=lambda start: abs(start - aim), default=0)
