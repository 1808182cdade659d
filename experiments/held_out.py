"""Choose the validation and test text on which models are scored.

Passages that also occur in the training split are left out, and the rest may be sampled. The choice
is made from the text alone, before any tokenizer sees it, so every arm is scored on the same bytes.

Text is described by *spans*: an (n, 3) array in which each row holds a document's row number, the
span's first byte in that document, and the byte after its last.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import data_prep
from bpe_fast.arrays import Int64s
from bpe_fast.errors import InputError
from data_prep.repeats.leaks import new_spans

HELD_OUT = ("validation", "test")
CONTEXT = "context"  # the split of text that a model reads before a span, but is not scored on

_EXCERPT_BYTES = 1000
_CONTEXT_BYTES = 256
_LONGEST_WORD = 60  # bytes
_SPACE, _CHARACTER = re.compile(rb"(?<=\S) "), re.compile(rb"[^\x80-\xbf]")


class Scored(NamedTuple):
    """The part of one held-out split on which models are scored.

    Attributes:
        spans: An (n, 3) array with a row for each scored span: the document's row within the
            split, the span's first byte, and the byte after its last.
        repeated_bytes: How many bytes were left out because they also occur in the training split.
    """

    spans: Int64s
    repeated_bytes: int


def choose(corpus: pa.Table, splits: tuple[str, ...], n_bytes: int | None) -> dict[str, Scored]:
    """Return, for each of the held-out `splits`, the spans of text to score.

    They cover all the text that does not occur in the training split or, if `n_bytes` is given,
    evenly spaced excerpts of that text which come to about `n_bytes`.

    A split that has no such text raises `InputError`.
    """
    texts = [data_prep.split_of(corpus, split)["text"] for split in splits]
    together = pa.chunked_array([chunk for each in texts for chunk in each.chunks])
    new, chosen = new_spans(data_prep.split_of(corpus, "train")["text"], together), {}
    for split, own in zip(splits, texts, strict=True):
        spans, new = (
            new[new[:, 0] < len(own)],
            new[new[:, 0] >= len(own)] - np.array([len(own), 0, 0], np.int64),
        )
        if not len(spans):
            raise InputError(
                f"all of the {split} split stands in the training split, so nothing can be scored: "
                "build the corpus from text that repeats itself less, or split it otherwise"
            )
        chosen[split] = _scored(own, spans, n_bytes)
    return chosen


def choose_from(texts: pa.ChunkedArray, training: pa.ChunkedArray, n_bytes: int | None) -> Scored:
    """Return the spans to score, as `choose` does, among the `texts` of another corpus."""
    if not len(spans := new_spans(training, texts)):
        raise InputError(
            "all of this corpus stands in the study's training split, so nothing can be scored"
        )
    return _scored(texts, spans, n_bytes)


def _scored(texts: pa.ChunkedArray, new: Int64s, n_bytes: int | None) -> Scored:
    """Return what is scored of `texts`, given the spans of them that are `new` to the models."""
    repeated_bytes = pc.sum(pc.binary_length(texts)).as_py() - int(_lengths(new).sum())
    return Scored(spread(texts, new, n_bytes) if n_bytes else new, repeated_bytes)


def sample_of(documents: pa.Table, n_bytes: int) -> str:
    """Return about `n_bytes` of text, joined from excerpts spread evenly through the documents."""
    texts = documents["text"]
    return "".join(texts_of(texts, spread(texts, whole_spans(texts), n_bytes)).to_pylist())


def whole_spans(texts: pa.ChunkedArray) -> Int64s:
    """Return a span for each of the texts, which covers all of it."""
    sizes = pc.binary_length(texts).to_numpy().astype(np.int64)
    return np.column_stack([np.arange(len(sizes)), np.zeros_like(sizes), sizes])


def texts_of(texts: pa.ChunkedArray, spans: Int64s) -> pa.Array:
    """Cut spans out of `texts`, and return them as an Arrow array of the same type, one for each.

    Each row of `spans` is (index of the text, first byte, byte after the last).
    """
    cut = (texts[row].as_buffer()[start:stop].to_pybytes() for row, start, stop in spans.tolist())
    return pa.array(cut, pa.large_binary()).cast(texts.type)


def rows_of(documents: pa.Table, spans: Int64s) -> pa.Table:
    """Return a table like `documents` with a row for each span, and a `byte_offset` column.

    Each row of `spans` is (row of `documents`, first byte, byte after the last), and they are in
    order. `byte_offset` is where a row's text starts in its document.

    Up to about 256 bytes before a span get a row of their own, with the split "context", which a
    model reads but is not scored on. There is no such row if the span starts its document or
    directly follows the span before.
    """
    texts, rows, previous = documents["text"], [], (-1, 0)
    for row, start, stop in spans.tolist():
        earliest = previous[1] if previous[0] == row else 0
        aim = start - _CONTEXT_BYTES
        lead = _cut_near(texts[row], aim) if aim > earliest else earliest
        rows += [(row, lead, start, True)] * (lead < start) + [(row, start, stop, False)]
        previous = row, stop
    table = np.array(rows)
    columns = {
        "text": texts_of(texts, table[:, :3]),
        "split": pc.if_else(table[:, 3] == 1, CONTEXT, documents["split"].take(table[:, 0])),
    }
    others = (name for name in documents.column_names if name not in columns)
    columns |= {name: documents[name].take(table[:, 0]) for name in others}
    return pa.table(columns, documents.schema).append_column("byte_offset", [table[:, 1].copy()])


def _lengths(spans: Int64s) -> Int64s:
    return spans[:, 2] - spans[:, 1]


def spread(
    texts: pa.ChunkedArray, spans: Int64s, n_bytes: int, excerpt_bytes: int = _EXCERPT_BYTES
) -> Int64s:
    """Return evenly spaced excerpts of the spans, which together come to about `n_bytes`.

    Each row of `spans` and of the result is (index in `texts`, first byte, byte after the last). If
    the spans have no more than `n_bytes`, they are returned whole.
    """
    ends = np.cumsum(_lengths(spans))
    if n_bytes >= ends[-1]:
        return spans
    count, excerpts = max(n_bytes // excerpt_bytes, 1), list[tuple[int, int, int]]()
    firsts = ((np.arange(count) + 0.5) * ends[-1] / count - n_bytes / count / 2).astype(np.int64)
    for first in firsts.tolist():
        last = first + n_bytes // count
        for number in range(ends.searchsorted(first, "right"), ends.searchsorted(last) + 1):
            row, start, stop = spans[number].tolist()
            shift = stop - int(ends[number])
            if first + shift > start:
                start = _cut_near(texts[row], first + shift)
            if last + shift < stop:
                stop = min(_cut_near(texts[row], max(last + shift, start + 1)), stop)
            if excerpts and excerpts[-1][0] == row:  # a long word may reach into this excerpt
                start = max(start, excerpts[-1][2])
            excerpts += [(row, start, stop)] * (start < stop)
    return np.array(excerpts or spans[:1], np.int64)


def _cut_near(text: pa.Scalar, place: int) -> int:
    """Return a byte position, at or soon after `place`, at which to start or end an excerpt.

    It is the end of a word if one is near, since tokens part there anyway, and otherwise the start
    of the next character.
    """
    data = memoryview(text.as_buffer())
    space = _SPACE.search(data, place, place + _LONGEST_WORD)
    found = space or _CHARACTER.search(data, place)
    return found.start() if found else len(data)
