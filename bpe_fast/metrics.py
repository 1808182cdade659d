"""Measures of a tokenizer that need only its ids, and the units in which losses are compared."""

import math

import numpy as np

from bpe_fast.arrays import Float64s, Int64s, Integers

_RENYI_ORDER = 2.5
_DISCOUNT = 0.75
_CHUNK = 1 << 23  # ids that are widened at once


def bits[Loss: (float, Float64s)](nats: Loss) -> Loss:
    """Convert a loss, or an array of losses, from nats to bits."""
    return nats / math.log(2)


def bits_per_byte[Loss: (float, Float64s)](nats: Loss, n_bytes: float | Int64s | Float64s) -> Loss:
    """Return the bits per byte of a text, given its total loss in nats and its length in bytes.

    >>> bits_per_byte(math.log(256), n_bytes=2)
    4.0
    """
    return bits(nats) / n_bytes  # type: ignore[return-value]


def token_counts(ids: Integers, vocab_size: int) -> Int64s:
    """Return how often each id of the vocabulary occurs."""
    chunks = np.array_split(ids, len(ids) // _CHUNK + 1)
    return np.sum([np.bincount(chunk, minlength=vocab_size) for chunk in chunks], axis=0)


def renyi_efficiency(counts: Int64s) -> float:
    """Return the Rényi entropy (of order 2.5) of the tokens' frequencies, divided by its maximum.

    `counts` has an element for every id of the vocabulary, used or not. The result is near 1 if all
    tokens are about equally frequent, and low if a few are most of the text.

    >>> renyi_efficiency(np.array([5, 5, 0, 0]))
    0.5
    """
    entropy = math.log(((counts / counts.sum()) ** _RENYI_ORDER).sum()) / (1 - _RENYI_ORDER)
    return round(entropy / math.log(len(counts)), 12)


class UnigramModel:
    """A unigram language model, fitted to an array of ids with 0.5 added to each token's count."""

    def __init__(self, training: Integers, vocab_size: int) -> None:
        counts = token_counts(training, vocab_size) + 0.5
        self.probabilities = counts / counts.sum()

    def nats(self, ids: Integers) -> float:
        """Return the total loss of the ids, in nats."""
        return float(-token_counts(ids, len(self.probabilities)) @ np.log(self.probabilities))


class BigramModel:
    """An interpolated Kneser-Ney bigram language model, fitted to an array of ids."""

    def __init__(self, training: Integers, vocab_size: int) -> None:
        self._vocab_size = vocab_size
        self._pairs, self._counts = _count_pairs(training, vocab_size)
        lefts, rights = np.divmod(self._pairs, vocab_size)
        self._alone = UnigramModel(rights, vocab_size)
        self._times_left = np.bincount(lefts, self._counts, vocab_size)
        self._n_followers = np.bincount(lefts, minlength=vocab_size)

    def nats(self, ids: Integers) -> float:
        """Return the total loss of one sequence of ids, in nats. The first id has no context."""
        pairs, times = _count_pairs(ids, self._vocab_size)
        left, right = np.divmod(pairs, self._vocab_size)
        _, asked, known = np.intersect1d(pairs, self._pairs, True, return_indices=True)
        seen = np.zeros(len(pairs))
        seen[asked] = self._counts[known] - _DISCOUNT
        alone, times_left = self._alone.probabilities[right], self._times_left[left]
        mixed = (seen + _DISCOUNT * self._n_followers[left] * alone) / np.maximum(times_left, 1)
        probabilities = np.where(times_left > 0, mixed, alone)
        return float(-times @ np.log(probabilities)) + self._alone.nats(ids[:1])


def _count_pairs(ids: Integers, vocab_size: int) -> tuple[Int64s, Float64s]:
    """Return the distinct pairs of adjacent ids, in rising order, and how often each occurs.

    A pair is given as `left * vocab_size + right`.
    """
    dtype = np.uint32 if vocab_size <= 1 << 16 else np.uint64  # the narrower sorts faster
    chunks = (ids[start : start + _CHUNK + 1] for start in range(0, len(ids), _CHUNK))
    counted = [
        np.unique(
            chunk[:-1].astype(dtype) * vocab_size + chunk[1:].astype(dtype), return_counts=True
        )
        for chunk in chunks
    ]
    codes, counts = map(np.concatenate, zip(*counted, strict=True))
    pairs, places = np.unique(codes, return_inverse=True)
    return pairs.astype(np.int64), np.bincount(places, counts, len(pairs)).astype(np.float64)
