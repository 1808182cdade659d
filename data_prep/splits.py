"""Share documents out among the training, validation and test splits, without leaks."""

from dataclasses import replace
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_prep import groups
from data_prep.corpus import SPLITS
from data_prep.settings import Settings
from data_prep.spool import Array, Spooled
from data_prep.survey import Survey

TRAIN, VALIDATION, TEST, UNDECIDED = range(4)

_MOST_OVER = 1.1  # times its share that a held-out split may reach
_LARGE = 0.5  # times its share: a larger group would dominate a split, so it comes last
_LEAST = 0.5  # times its share, below which whole groups will not do


def split_codes(documents: Spooled) -> Array:
    codes = pc.index_in(documents.fields["split"], pa.array(SPLITS)).fill_null(UNDECIDED)
    return codes.to_numpy().astype(np.uint8)


def assign_splits(
    documents: Spooled, digests: Array, found: Survey, settings: Settings
) -> Spooled | None:
    """Fill in `group` and `split`, or return None if there are too few documents for that.

    Documents with one `group`, and those that overlap, stay together. Splits that the user brought
    stay as they are. If all is one or a few works, their divisions may part.
    """
    given, pairs = split_codes(documents), groups.overlapping_pairs(found, len(documents))
    for works in (documents.fields["group"], pa.nulls(len(documents), pa.string())):
        names = pc.coalesce(works, documents.fields["id"])
        first_with_name = pc.sort_indices(names).to_numpy()  # by rank
        ranks = pc.rank(names, tiebreaker="min").to_numpy().astype(np.int64) - 1
        labels = groups.joined(ranks, pairs)
        places = _random_places(works, digests, settings.seed)
        splits = _draw(labels, places, documents.sizes, given, settings.held_out)
        if splits is not None:
            group = names.take(first_with_name[labels])
            return documents.with_fields(group=group, split=pa.array(SPLITS).take(splits))
    return None


def _random_places(works: pa.Array | pa.ChunkedArray, digests: Array, seed: int) -> Array:
    """Each document's place in the draw: by its work's name if it has one, and else by its text,
    so that neither the order nor the names of files matter."""
    places = bytearray()
    for work, digest in zip(works.cast(pa.binary()), digests, strict=True):
        key = b"%d %s" % (seed, work.as_py() or digest.tobytes())
        places += blake2b(key, digest_size=8).digest()
    return np.frombuffer(places, "<u8")


def _draw(
    labels: Array, places: Array, sizes: Array, given: Array, held_out: float
) -> Array | None:
    """Each document's split. Held-out splits take groups in their drawn order while those fit."""
    group_sizes = np.bincount(labels, sizes)
    splits = np.full(len(group_sizes), UNDECIDED, np.uint8)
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


def cut_documents(documents: Spooled, held_out: float) -> Spooled:
    """Hold out the last lines of each document that has three or more."""
    parts = []  # row, id, split, start, stop
    for row, name in enumerate(documents.fields["id"].to_pylist()):
        start, stop = documents.starts[row], documents.stops[row]
        text = documents.read(start, stop)
        test = _line_start(text, len(text), held_out * len(text))
        validation = _line_start(text, test, held_out * len(text))
        if validation:
            bounds = pairwise([start, start + validation, start + test, stop])
            parts += [
                (row, f"{name}#{s}", s, *span) for s, span in zip(SPLITS, bounds, strict=True)
            ]
        else:
            parts.append((row, name, "train", start, stop))
    if len(parts) == len(documents):
        raise ValueError("too little text for three splits: it takes more documents or more lines")
    rows, ids, splits, starts, stops = map(np.array, zip(*parts, strict=True))
    cut = documents.take(rows).with_fields(id=ids, group=ids, split=splits)
    return replace(cut, starts=starts, stops=stops)


def _line_start(text: bytes, stop: int, length: float) -> int:
    """The start of a line about `length` bytes before `stop`, with text on both sides; else 0."""
    first, last = len(text) - len(text.lstrip()), len(text[:stop].rstrip())
    aim = min(max(stop - int(length), first), last)
    around = (text.rfind(b"\n", first, aim) + 1, text.find(b"\n", aim, last) + 1)
    return min(filter(None, around), key=lambda start: abs(start - aim), default=0)
