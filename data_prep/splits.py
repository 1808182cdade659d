"""Share documents out among the training, validation and test splits, without leaks.

Documents with one `group`, and those that overlap, stay together. Where that leaves too few groups
for splits of the right size, `assign_splits` gives up as little as it can.
"""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from data_prep import groups
from data_prep.corpus import SPLITS
from data_prep.cutting import cut_documents
from data_prep.settings import Settings
from data_prep.spool import Array, Spooled
from data_prep.survey import Survey

TRAIN, VALIDATION, TEST, UNDECIDED = range(4)

# All as multiples of a held-out split's share.
_MOST = 1.1
_LEAST = 0.5
_LARGE = 0.5  # a larger group would dominate a split, so it is drawn last


class Division(NamedTuple):
    documents: Spooled
    method: str


def split_codes(documents: Spooled) -> Array:
    codes = pc.index_in(documents.fields["split"], pa.array(SPLITS)).fill_null(UNDECIDED)
    return codes.to_numpy().astype(np.uint8)


def assign_splits(
    documents: Spooled, digests: Array, found: Survey, settings: Settings
) -> Division:
    """Fill in `group` and `split`. Splits that the user brought stay as they are."""
    given, sizes = split_codes(documents), documents.sizes
    share = settings.held_out * sizes.sum()
    pairs = groups.overlapping_pairs(found, len(documents))
    works = documents.fields["group"]
    is_from_perseus = pc.is_valid(documents.fields["urn"])
    attempts = {"whole groups": works}
    if settings.division:
        attempts["divisions, as there are few works"] = pc.if_else(is_from_perseus, None, works)
    for method, named in attempts.items():
        grouped, labels = _grouped(documents, named, pairs)
        splits = _draw(labels, _random_places(named, digests, settings.seed), sizes, given, share)
        if (given != UNDECIDED).any() or _is_enough(np.bincount(splits, sizes, 3), share):
            return Division(_with_splits(grouped, splits), method)

    is_users = pc.and_(pc.is_valid(works), pc.invert(is_from_perseus)).to_numpy()
    is_alone = (np.bincount(labels)[labels] == 1) & ~is_users
    if is_alone.any():
        cut = cut_documents(grouped, is_alone, min(share / sizes[is_alone].sum(), 1 / 3))
        if _is_enough(np.bincount(split_codes(cut), cut.sizes, 3), share):
            return Division(cut, "the last lines of documents that stand alone, as groups are few")
    if len(np.unique(labels)) >= len(SPLITS):
        splits = _smallest_groups(labels, sizes, share)
        return Division(_with_splits(grouped, splits), "whole groups, too few to meet the shares")
    cut = cut_documents(grouped, ~is_users, settings.held_out)
    if len(cut) == len(documents):
        raise ValueError("too little text for three splits: it takes three groups, or more lines")
    return Division(cut, "the last lines of every document, so editions of one work may leak")


def _is_enough(split_sizes: Array, share: float) -> bool:
    return bool(split_sizes[TRAIN] and split_sizes[VALIDATION:].min() >= _LEAST * share)


def _with_splits(documents: Spooled, splits: Array) -> Spooled:
    return documents.with_fields(split=pa.array(SPLITS).take(splits))


def _grouped(documents: Spooled, named: pa.ChunkedArray, pairs: Array) -> tuple[Spooled, Array]:
    """Name each group after its first member, and give each document its group's number."""
    names = pc.coalesce(named, documents.fields["id"])
    ranks = pc.rank(names, tiebreaker="min").to_numpy().astype(np.int64) - 1
    labels = groups.joined(ranks, pairs)
    return documents.with_fields(group=names.take(pc.sort_indices(names).take(labels))), labels


def _random_places(named: pa.ChunkedArray, digests: Array, seed: int) -> Array:
    """Each document's place in the draw: by its group's name if it came with one, and else by its
    text, so that neither the order nor the names of files matter."""
    places = bytearray()
    for name, digest in zip(named.cast(pa.binary()).to_pylist(), digests.tolist(), strict=True):
        key = b"%d %s" % (seed, name or digest)
        places += blake2b(key, digest_size=8).digest()
    return np.frombuffer(places, "<u8")


def _draw(labels: Array, places: Array, sizes: Array, given: Array, share: float) -> Array:
    """Each document's split. Held-out splits take groups in their drawn order while those fit."""
    group_sizes = np.bincount(labels, sizes)
    splits = np.full(len(group_sizes), UNDECIDED, np.uint8)
    np.minimum.at(splits, labels, given)  # a document joins the split given to its group
    group_places = np.full(len(group_sizes), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(group_places, labels, places)
    order = np.argsort(group_places)[: np.count_nonzero(group_sizes)]
    for split in (VALIDATION, TEST):
        taken = sizes[given == split].sum()
        for largest in (_LARGE * share, np.inf):
            for group in order[(splits[order] == UNDECIDED) & (group_sizes[order] <= largest)]:
                if taken >= share:
                    break
                if taken + group_sizes[group] <= _MOST * share:
                    splits[group] = split
                    taken += group_sizes[group]
    splits[splits == UNDECIDED] = TRAIN
    return np.where(given == UNDECIDED, splits[labels], given)


def _smallest_groups(labels: Array, sizes: Array, share: float) -> Array:
    """Each document's split, if the smallest groups are held out until there is enough."""
    group_sizes = np.bincount(labels, sizes)
    waiting = sorted(np.unique(labels), key=lambda group: -group_sizes[group])
    splits = np.full(len(group_sizes), TRAIN)
    for split, n_to_leave in ((VALIDATION, 2), (TEST, 1)):
        taken = 0
        while taken < _LEAST * share and len(waiting) > n_to_leave:
            splits[waiting[-1]] = split
            taken += group_sizes[waiting.pop()]
    return splits[labels]
