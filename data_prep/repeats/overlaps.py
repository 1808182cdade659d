"""Find which documents overlap, and which of the passages that they share are only boilerplate.

A licence at the end of five books does not make them one work, while five editions of a book are
one work. The difference is that each of the books has a text of its own. So a passage is
boilerplate if it occurs in three or more different works, where n copies of one text count as one.
"""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from bpe_fast.arrays import Float32s, Int64s, Integers
from data_prep.repeats.buckets import Buckets
from data_prep.repeats.hashing import HashSet
from data_prep.repeats.index import PARTS, Index

_SHARED = 0.1  # documents overlap if they share this much of the shorter one's passages
_FEWEST_SHARED = 3
_MANY_WORKS = 2.9  # three, but for rounding
# A part of a document is a copy if this share of its passages occurs elsewhere. One variant in
# eight words leaves a third of them alike.
_COPIED = 0.25


class Overlaps(NamedTuple):
    """What the documents of a corpus have in common.

    Attributes:
        pairs: An (n, 2) array of the rows of documents that overlap.
        boilerplate: The hashes of the passages that are boilerplate, which make no overlap.
    """

    pairs: Int64s
    boilerplate: HashSet


def find_overlaps(index: Index) -> Overlaps:
    """Find the pairs of documents that overlap, and the passages that are boilerplate.

    Two documents overlap if they share a tenth of the shorter one's passages, not counting
    boilerplate, and at least three (or all, if it has fewer). A shared passage counts only between
    each document that has it and the longest such document, so the work does not grow with the
    square of the number of copies.
    """
    weights, boilerplate = _work_weights(index), []
    longest_first = np.argsort(-index.sizes, kind="stable")
    ranks = np.argsort(longest_first)
    with closing(Buckets(int(index.sizes.sum()))) as pairs:
        for shared in index:
            rows = shared.rows
            n_works = np.bincount(shared.passages, weights[rows] * shared.is_first_in_row)
            boilerplate.append(shared.hashes[n_works > _MANY_WORKS])
            longest = longest_first[np.minimum.reduceat(ranks[rows], shared.firsts)][
                shared.passages
            ]
            counts = (n_works <= _MANY_WORKS)[shared.passages] & (rows != longest)
            codes = (longest << 32 | rows)[counts].view(np.uint64)
            pairs.add(pairs.shared_out(codes, rows[counts]))
        overlapping = [_often_enough(codes.view(np.int64), index.n_passages) for codes in pairs]
    return Overlaps(np.concatenate(overlapping), index.hash_set(boilerplate))


def _often_enough(codes: Int64s, n_passages: Integers) -> Int64s:
    """Return an (n, 2) array of the (longer, shorter) rows of documents that overlap.

    `codes` has an entry for each shared passage: the longer document's row in the high 32 bits, and
    the shorter one's in the low. `n_passages` has each document's number of passages. A pair must
    share a tenth of the shorter one's, and at least three (or all, if it has fewer).
    """
    distinct, n_shared = np.unique(codes, return_counts=True)
    pairs = np.column_stack(np.divmod(distinct, 1 << 32))
    whole = n_passages[pairs[:, 1]]
    return pairs[n_shared >= np.maximum(_SHARED * whole, np.minimum(_FEWEST_SHARED, whole))]


def _work_weights(index: Index) -> Float32s:
    """Return a weight for each document, such that n copies of one text together count as one.

    The weight is 1 if some eighth of the document is mostly found in no other, and about 1/n if
    even its rarest eighth occurs in n documents.
    """
    n_common = np.zeros(len(index.passages_by_part), np.float32)
    rarity = np.zeros_like(n_common)
    for shared in index:
        n_documents = np.bincount(shared.passages, shared.is_first_in_row)[shared.passages]
        np.add.at(n_common, shared.parts, np.float32(1))
        np.add.at(rarity, shared.parts, 1 / n_documents.astype(np.float32))
    weights = np.zeros(len(index.sizes), np.float32)
    for part in (slice(first, None, PARTS) for first in range(PARTS)):
        is_own = n_common[part] < _COPIED * index.passages_by_part[part]
        weights = np.maximum(
            weights, np.where(is_own, 1, rarity[part] / n_common[part].clip(min=1))
        )
    return weights


def joined(labels: Int64s, pairs: Int64s) -> Int64s:
    """Merge the groups that `pairs` connect, and return each document's new group number.

    `labels` has each document's group number, and `pairs` is an (n, 2) array of the rows of
    documents that belong together. A merged group takes the lowest of its numbers.
    """
    parent = np.arange(labels.max() + 1)
    left, right = labels[pairs].T
    while (parent[left] != parent[right]).any():
        low, high = np.sort([parent[left], parent[right]], axis=0)
        np.minimum.at(parent, high, low)
        while (parent[parent] != parent).any():
            parent = parent[parent]
    return parent[labels]
