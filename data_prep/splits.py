"""Share documents out among the training, validation and test splits, without leaks."""

from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_prep import groups
from data_prep.corpus import SPLITS, take_rows, text_buffers, text_sizes, with_column
from data_prep.settings import Settings
from data_prep.survey import Array, Survey

TRAIN, VALIDATION, TEST, UNDECIDED = range(4)

_MOST_OVER = 1.1  # times its share that a held-out split may reach
_LARGE = 0.5  # times its share: a larger group would dominate a split, so it comes last
_LEAST = 0.5  # times its share, below which whole groups will not do


def split_codes(corpus: pa.Table) -> Array:
    return pc.index_in(corpus["split"], pa.array(SPLITS)).fill_null(UNDECIDED).to_numpy()


def assign_splits(
    corpus: pa.Table, digests: Array, found: Survey, settings: Settings
) -> pa.Table | None:
    """Fill in `group` and `split`, or return None if there are too few documents for that.

    Documents with one `group`, and those that overlap, stay together. Splits that the user brought
    stay as they are. If all is one or a few works, their divisions may part.
    """
    given, sizes = split_codes(corpus), text_sizes(corpus)
    pairs = groups.overlapping_pairs(found, len(corpus))
    works = pc.coalesce(corpus["group"], corpus["id"])
    for names in (works, corpus["id"]):
        distinct = pc.unique(names).sort()
        labels = groups.joined(pc.index_in(names, distinct).to_numpy(), pairs)
        places = _random_places(corpus["group"] if names is works else None, digests, settings.seed)
        splits = _draw(labels, places, sizes, given, settings.held_out)
        if splits is not None:
            corpus = with_column(corpus, "group", distinct.take(labels))
            return with_column(corpus, "split", pa.array(SPLITS).take(splits))
    return None


def _random_places(names: pa.ChunkedArray | None, digests: Array, seed: int) -> Array:
    """Each document's place in the draw: by its group's name if it has one, and else by its text,
    so that neither the order nor the names of files matter."""
    keys = [None] * len(digests) if names is None else names.cast(pa.binary()).to_pylist()
    hashes = (
        blake2b(b"%d %s" % (seed, key or digest.tobytes()), digest_size=8).digest()
        for key, digest in zip(keys, digests, strict=True)
    )
    return np.frombuffer(b"".join(hashes), "<u8")


def _draw(
    labels: Array, places: Array, sizes: Array, given: Array, held_out: float
) -> Array | None:
    """Each document's split. Held-out splits take groups in their drawn order while those fit."""
    group_sizes = np.bincount(labels, sizes)
    splits = np.full(len(group_sizes), UNDECIDED)
    np.minimum.at(splits, labels, given)  # a document joins the split given to its group
    group_places = np.full(len(group_sizes), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(group_places, labels, places)
    order = np.argsort(group_places)[: np.count_nonzero(group_sizes)]
    share = held_out * sizes.sum()
    for split in (VALIDATION, TEST):
        taken = sizes[given == split].sum()
        for largest in (_LARGE * share, np.inf):
            for group in order[(splits[order] == UNDECIDED) & (group_sizes[order] <= largest)]:
                if taken >= share:
                    break
                if taken + group_sizes[group] <= _MOST_OVER * share:
                    splits[group] = split
                    taken += group_sizes[group]
        if taken < _LEAST * share and (given == UNDECIDED).all():
            return None
    splits[splits == UNDECIDED] = TRAIN
    return np.where(given == UNDECIDED, splits[labels], given)


def cut_documents(corpus: pa.Table, held_out: float) -> pa.Table:
    """Hold out the last lines of each document that has three or more. No text is copied."""
    data, offsets = text_buffers(corpus)
    parts = []  # row, id, split, start
    for row, name in enumerate(corpus["id"].to_pylist()):
        start, stop = offsets[row : row + 2]
        test = _line_start(data, start, stop, held_out * (stop - start))
        validation = _line_start(data, start, test, held_out * (stop - start))
        if validation == start:
            parts.append((row, name, "train", start))
        else:
            cuts = zip(SPLITS, (start, validation, test), strict=True)
            parts += [(row, f"{name}#{split}", split, cut) for split, cut in cuts]
    if len(parts) == len(corpus):
        raise ValueError("too little text for three splits: it takes more documents or more lines")
    rows, ids, splits, starts = map(list, zip(*parts, strict=True))
    bounds = pa.py_buffer(np.array([*starts, offsets[-1]], np.int64))
    cut = take_rows(
        corpus, rows, pa.LargeStringArray.from_buffers(len(rows), bounds, pa.py_buffer(data))
    )
    for column, values in (("id", ids), ("group", ids), ("split", splits)):
        cut = with_column(cut, column, pa.array(values))
    return cut


def _line_start(data: Array, start: int, stop: int, length: float) -> int:
    """The start of a line that has about `length` bytes of text between it and `stop`."""
    is_text = data[start:stop] > ord(" ")
    if not is_text.any():
        return start
    last_text = len(is_text) - int(is_text[::-1].argmax())
    first_text = int(is_text.argmax())
    is_end = data[start + first_text : start + last_text] == ord("\n")
    line_starts = start + first_text + np.flatnonzero(is_end) + 1
    if not len(line_starts):
        return start
    return int(line_starts[np.abs(stop - line_starts - length).argmin()])
