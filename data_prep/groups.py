"""Find the documents that belong together, by name or because they share text."""

import numpy as np

from data_prep.spool import Array
from data_prep.survey import Survey

_SHARED = 0.1  # of the shorter document's 8-grams, from which two documents overlap
_FEWEST_SHARED = 3
_REACH = 4  # among the documents that have one 8-gram, each is compared with the next few


def overlapping_pairs(found: Survey, n_documents: int) -> Array:
    """An (n, 2) array of rows."""
    ngrams, documents = found.ngrams, found.rows.astype(np.int64)
    is_first = np.ones(len(ngrams), bool)
    is_first[1:] = (ngrams[1:] != ngrams[:-1]) | (documents[1:] != documents[:-1])
    ngrams, documents = ngrams[is_first], documents[is_first]
    codes = []
    for distance in range(1, _REACH + 1):
        places = np.flatnonzero(ngrams[distance:] == ngrams[:-distance])
        codes.append(documents[places] * n_documents + documents[places + distance])
    distinct, n_shared = np.unique(np.concatenate(codes), return_counts=True)
    pairs = np.column_stack(np.divmod(distinct, n_documents))
    shorter = np.bincount(documents, minlength=n_documents)[pairs].min(axis=1)
    overlapping = pairs[n_shared >= np.maximum(_SHARED * shorter, _FEWEST_SHARED)]
    return np.concatenate([overlapping, _alike_short_documents(found)])


def _alike_short_documents(found: Survey) -> Array:
    order = np.argsort(found.lowest)
    places = np.flatnonzero(np.diff(found.lowest[order]) == 0)
    return found.short_rows[np.column_stack([order[places], order[places + 1]])]


def joined(labels: Array, pairs: Array) -> Array:
    """Each document's label, once the labels of each pair of rows are made one: the lowest."""
    parent = np.arange(labels.max() + 1)
    left, right = labels[pairs].T
    while (parent[left] != parent[right]).any():
        low, high = np.sort([parent[left], parent[right]], axis=0)
        np.minimum.at(parent, high, low)
        while (parent[parent] != parent).any():
            parent = parent[parent]
    return parent[labels]
