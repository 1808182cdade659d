"""Join chosen stretches of a text."""

import numpy as np

from bpe_fast.arrays import Int64s, Ragged, Strings, UInt8s, offsets_of, read_only
from bpe_fast.kernels.text.spans import copy_spans


def joined(text: UInt8s, spans: Int64s) -> Strings:
    """Return a row for each of `spans`, a start and a stop in `text`. There must be at least one.

    Stretches that already lie end to end are not copied.
    """
    starts, stops = spans.T
    offsets = offsets_of(stops - starts)
    if np.array_equal(starts[1:], stops[:-1]):
        return Ragged(text[starts[0] : stops[-1]], offsets)
    values = np.empty(offsets[-1], np.uint8)
    copy_spans(read_only(text), np.ascontiguousarray(spans), values)
    return Ragged(values, offsets)
